using System.Numerics;

namespace Claret.Debugging;

/// C#'s conversions, of values whose types are known only now.
static class Conversions
{
    /// Each converts implicitly to those after it, but a signed one never to an unsigned one.
    static readonly Type[] Numbers =
    [
        typeof(sbyte), typeof(byte), typeof(short), typeof(char), typeof(ushort), typeof(int), typeof(uint), typeof(nint), typeof(nuint),
        typeof(long), typeof(ulong), typeof(float), typeof(double), typeof(decimal),
    ];

    public static bool IsNumber(Type type) => Numbers.Contains(type);

    static bool IsUnsigned(Type type) => type == typeof(byte) || type == typeof(char) || type == typeof(ushort) || type == typeof(uint) || type == typeof(nuint) || type == typeof(ulong);

    public static bool IsFloat(Type type) => type == typeof(float) || type == typeof(double);

    public static bool Widens(Type from, Type to) =>
        from == to || Array.IndexOf(Numbers, from) < Array.IndexOf(Numbers, to) && to != typeof(char) && (IsUnsigned(from) || !IsUnsigned(to))
            && !(IsFloat(from) && to == typeof(decimal)) && !(from == typeof(uint) && to == typeof(nint)) && !(from == typeof(nuint) && to == typeof(long));

    static MethodInfo Operator(string name, Type from, Type to) =>
        Overloads.Named(from, name, Members.Static).Concat(Overloads.Named(to, name, Members.Static)).OfType<MethodInfo>()
            .FirstOrDefault(method => method.ReturnType == to && method.GetParameters()[0].ParameterType.IsAssignableFrom(from));

    /// How far an implicit conversion goes; null if there is none.
    public static int? Cost(object value, Type to)
    {
        if (to.IsByRef || to.IsByRefLike || to.IsPointer) return null;
        if (value == null) return to.IsValueType && Nullable.GetUnderlyingType(to) == null ? null : 1;
        if (Nullable.GetUnderlyingType(to) is { } inner) return Cost(value, inner) + 1;
        var from = value.GetType();
        if (from == to) return 0;
        if (to.IsInstanceOfType(value)) return to == typeof(object) ? 20 : to.IsInterface && !to.IsGenericType ? 19 : 18;
        if (IsNumber(from) && IsNumber(to))
        {
            if (Widens(from, to)) return 1 + Array.IndexOf(Numbers, to);
            // It may have been written as a constant.
            return value is int number && to != typeof(char) && number.Equals(Number(Number(value, to), from)) && (number >= 0 || !IsUnsigned(to)) ? 17 : null;
        }
        return Operator("op_Implicit", from, to) != null ? 25 : null;
    }

    public static object Implicit(object value, Type to) => Cost(value, to) != null ? Explicit(value, to) : throw Impossible(value, to);

    public static object Explicit(object value, Type to)
    {
        if (value == null) return Cost(null, to) != null ? null : throw Impossible(null, to);
        to = Nullable.GetUnderlyingType(to) ?? to;
        var from = value.GetType();
        if (to.IsInstanceOfType(value)) return value;
        if (from.IsEnum) return Explicit(Underlying(value), to);
        if (IsNumber(from) && to.IsEnum) return Enum.ToObject(to, Number(value, Enum.GetUnderlyingType(to)));
        if (IsNumber(from) && IsNumber(to)) return Number(value, to);
        var method = Operator("op_Implicit", from, to) ?? Operator("op_Explicit", from, to) ?? throw Impossible(value, to);
        return Members.Invoke(method, null, [value]);
    }

    public static object Underlying(object value) => value is Enum ? Convert.ChangeType(value, Enum.GetUnderlyingType(value.GetType())) : value;

    static object Number(object value, Type to) =>
        typeof(Conversions).GetMethod(nameof(Truncate), Members.Static).MakeGenericMethod(value.GetType(), to).Invoke(null, [value]);

    static TTo Truncate<TFrom, TTo>(TFrom value) where TFrom : INumberBase<TFrom> where TTo : INumberBase<TTo> => TTo.CreateTruncating(value);

    static Refusal Impossible(object value, Type to) =>
        new($"Cannot convert {(value == null ? "null" : TypeNames.Short(value.GetType()))} to {TypeNames.Short(to)}.");
}
