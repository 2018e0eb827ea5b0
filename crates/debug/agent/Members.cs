namespace Claret.Debugging;

/// Fields, properties and indexers, whatever their access.
static class Members
{
    const BindingFlags Any = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.DeclaredOnly;
    public const BindingFlags Instance = Any | BindingFlags.Instance, Static = Any | BindingFlags.Static;

    /// The type and its base classes, the most derived first.
    public static IEnumerable<Type> Lineage(Type type)
    {
        for (; type != null; type = type.BaseType) yield return type;
    }

    /// After those, the interfaces, whose members a class may implement under other names.
    public static IEnumerable<Type> Searched(Type type) => Lineage(type).Concat(type.GetInterfaces());

    public static bool IsValue(MemberInfo member) =>
        member is FieldInfo || member is PropertyInfo { GetMethod: not null } property && property.GetIndexParameters().Length == 0;

    /// As the programmer wrote it. A primary constructor's parameter becomes a field `<name>P`.
    public static string Name(MemberInfo member) => member.Name is ['<', .. var name, '>', 'P'] ? name : member.Name;

    static MemberInfo Named(Type type, string name, BindingFlags flags) =>
        Searched(type).SelectMany(each => each.GetMembers(flags)).FirstOrDefault(member => Name(member) == name && IsValue(member));

    public static bool Declares(Type type, string name) => Named(type, name, Instance) != null;

    public static Place FindStatic(Type type, string name) => Named(type, name, Static) is { } member ? Of(null, member) : null;

    public static Place Find(Place holder, string name)
    {
        holder = holder.Settled();
        if (Nullable.GetUnderlyingType(holder.Type) != null && name is "HasValue" or "Value")
            return name == "HasValue" ? Place.Of(holder.Value != null) : Place.Of(holder.Value ?? throw new InvalidOperationException("Nullable object must have a value."));
        return Named(holder.Value?.GetType() ?? holder.Type, name, Instance) is { } member ? Of(holder, member) : null;
    }

    /// `holder` is null for a static member.
    public static Place Of(Place holder, MemberInfo member, params object[] indexes)
    {
        Type type;
        Func<object, object> read;
        Action<object, object> write = null;
        if (member is FieldInfo field)
        {
            (type, read) = (field.FieldType, field.GetValue);
            if (!field.IsLiteral) write = field.SetValue;
        }
        else
        {
            var property = (PropertyInfo)member;
            (type, read) = (property.PropertyType, whole => Invoke(property.GetMethod, whole, indexes));
            if (property.SetMethod != null) write = (whole, value) => Invoke(property.SetMethod, whole, [.. indexes, value]);
        }
        if (type.IsByRefLike) read = _ => throw new Refusal("a ref struct, which cannot be shown");
        return holder?.Part(type, read, write) ?? new Place(type, () => read(null), write == null ? null : value => write(null, value));
    }

    public static object Invoke(MethodBase method, object target, object[] arguments)
    {
        if (!Agent.RunsCode) throw new Refusal("not evaluated, since something here took too long");
        return method is ConstructorInfo constructor
            ? constructor.Invoke(BindingFlags.DoNotWrapExceptions, null, arguments, null)
            : method.Invoke(target, BindingFlags.DoNotWrapExceptions, null, arguments, null);
    }

    public static Place Element(Place holder, object[] indexes)
    {
        holder = holder.Settled();
        if (holder.NotNull() is Array array)
        {
            long[] at = indexes.Select(index => index is Index end ? end.GetOffset(array.Length) : (long)Conversions.Implicit(index, typeof(long))).ToArray();
            return new Place(array.GetType().GetElementType(), () => array.GetValue(at), value => array.SetValue(value, at));
        }
        if (indexes is [Index last] && (Find(holder, "Length") ?? Find(holder, "Count"))?.Value is int length) indexes = [last.GetOffset(length)];
        var indexers = Searched(holder.Value.GetType()).SelectMany(type => type.GetProperties(Instance))
            .Where(property => property.GetMethod != null && !IsValue(property)).ToList();
        var (getter, arguments) = Overloads.Choose(indexers.Select(property => property.GetMethod), [], indexes)
            ?? throw new Refusal($"{TypeNames.Short(holder.Value.GetType())} has no such indexer.");
        return Of(holder, indexers.First(property => property.GetMethod == getter), arguments);
    }
}
