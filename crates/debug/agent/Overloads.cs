using System.Runtime.CompilerServices;

namespace Claret.Debugging;

/// Chooses a method by the values of its arguments.
static class Overloads
{
    /// What it costs to leave a parameter to its default, or to gather arguments in an array.
    const int Penalty = 30;

    /// The cheapest, or the first of those, with the arguments converted.
    public static (MethodBase, object[])? Choose(IEnumerable<MethodBase> candidates, Type[] typeArguments, object[] given)
    {
        (MethodBase, object[])? best = null;
        int least = int.MaxValue;
        foreach (var candidate in candidates)
        {
            if (Instantiate(candidate, typeArguments, given) is not { } method) continue;
            foreach (bool gathers in new[] { false, true })
            {
                if (Fit(method.GetParameters(), given, gathers) is not var (cost, convert)) continue;
                cost = 2 * cost + (method.IsGenericMethod ? 1 : 0);
                if (cost < least) (least, best) = (cost, (method, convert()));
            }
        }
        return best;
    }

    static (int, Func<object[]>)? Fit(ParameterInfo[] parameters, object[] given, bool gathers)
    {
        if (gathers ? parameters is not [.., var last] || !last.IsDefined(typeof(ParamArrayAttribute)) : given.Length > parameters.Length) return null;
        int singles = gathers ? parameters.Length - 1 : parameters.Length, cost = gathers ? Penalty : 0;
        Type Wanted(int index) => index >= singles ? parameters[^1].ParameterType.GetElementType()
            : parameters[index].IsIn && parameters[index].ParameterType.IsByRef ? parameters[index].ParameterType.GetElementType() : parameters[index].ParameterType;
        for (int index = 0; index < Math.Max(given.Length, singles); index++)
        {
            int? each = index < given.Length ? Conversions.Cost(given[index], Wanted(index)) : parameters[index].IsOptional ? Penalty : null;
            if (each == null) return null;
            cost += each.Value;
        }
        object Single(int index) => index < given.Length ? Conversions.Implicit(given[index], Wanted(index)) : Type.Missing;
        return (cost, () =>
        {
            var arguments = Enumerable.Range(0, singles).Select(Single);
            if (!gathers) return arguments.ToArray();
            var rest = Array.CreateInstance(Wanted(singles), Math.Max(0, given.Length - singles));
            for (int index = 0; index < rest.Length; index++) rest.SetValue(Single(singles + index), index);
            return [.. arguments, rest];
        });
    }

    static MethodBase Instantiate(MethodBase method, Type[] typeArguments, object[] given)
    {
        if (method is not MethodInfo { IsGenericMethodDefinition: true } generic) return typeArguments.Length == 0 ? method : null;
        if (typeArguments.Length == 0)
        {
            typeArguments = new Type[generic.GetGenericArguments().Length];
            foreach (var (parameter, value) in generic.GetParameters().Zip(given))
                if (value != null) Infer(parameter.ParameterType, value.GetType(), typeArguments);
        }
        try
        {
            return generic.MakeGenericMethod(typeArguments);
        }
        catch (ArgumentException)
        {
            // There are too few, or they break a constraint.
            return null;
        }
    }

    static void Infer(Type pattern, Type actual, Type[] found)
    {
        if (pattern.IsGenericMethodParameter)
        {
            found[pattern.GenericParameterPosition] ??= actual;
        }
        else if (pattern.IsArray && actual.IsArray)
        {
            Infer(pattern.GetElementType(), actual.GetElementType(), found);
        }
        else if (pattern.IsGenericType)
        {
            var match = Members.Searched(actual).FirstOrDefault(type => type.IsGenericType && type.GetGenericTypeDefinition() == pattern.GetGenericTypeDefinition());
            foreach (var (inner, argument) in pattern.GetGenericArguments().Zip(match?.GetGenericArguments() ?? [])) Infer(inner, argument, found);
        }
    }

    public static IEnumerable<MethodBase> Named(Type type, string name, BindingFlags flags) =>
        Members.Searched(type).SelectMany(each => each.GetMethods(flags)).Where(method => method.Name == name);

    /// LINQ's, and those of the frame's own assembly.
    public static IEnumerable<MethodBase> Extensions(Frame frame, string name) =>
        (frame.Owner == null ? [] : TypeNames.TypesOf(frame.Owner.Assembly)).Where(type => type.IsAbstract && type.IsSealed).Append(typeof(Enumerable))
            .SelectMany(type => Named(type, name, Members.Static)).Where(method => method.IsDefined(typeof(ExtensionAttribute)));

    public static Place Call(MethodBase method, object target, object[] arguments)
    {
        object result = Members.Invoke(method, target, arguments);
        return method is MethodInfo { ReturnType: var type } ? new Place(type, () => type == typeof(void) ? Formatting.Void : result) : Place.Of(result);
    }
}
