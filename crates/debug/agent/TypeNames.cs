namespace Claret.Debugging;

/// From types to their names in C#, and back.
static class TypeNames
{
    public static readonly Dictionary<string, Type> Keywords = new()
    {
        ["bool"] = typeof(bool), ["byte"] = typeof(byte), ["sbyte"] = typeof(sbyte), ["char"] = typeof(char), ["short"] = typeof(short),
        ["ushort"] = typeof(ushort), ["int"] = typeof(int), ["uint"] = typeof(uint), ["long"] = typeof(long), ["ulong"] = typeof(ulong),
        ["nint"] = typeof(nint), ["nuint"] = typeof(nuint), ["float"] = typeof(float), ["double"] = typeof(double),
        ["decimal"] = typeof(decimal), ["string"] = typeof(string), ["object"] = typeof(object), ["void"] = typeof(void),
    };

    /// Searched after the frame's own namespaces.
    static readonly string[] Usual =
    [
        "System", "System.Collections.Generic", "System.Diagnostics", "System.IO", "System.Linq", "System.Text", "System.Threading",
        "System.Threading.Tasks",
    ];

    public static string Short(Type type)
    {
        if (Keywords.FirstOrDefault(each => each.Value == type).Key is { } keyword) return keyword;
        if (type.IsArray) return $"{Short(type.GetElementType())}[{new string(',', type.GetArrayRank() - 1)}]";
        if (type.IsByRef) return Short(type.GetElementType());
        if (Nullable.GetUnderlyingType(type) is { } inner) return Short(inner) + "?";
        string arguments = string.Join(", ", type.GetGenericArguments().Select(Short));
        if (type.Name.StartsWith("ValueTuple`")) return $"({arguments})";
        if (type.Name.StartsWith("<>f__AnonymousType")) return "<anonymous type>";
        return type.IsGenericType ? $"{type.Name.Split('`')[0]}<{arguments}>" : type.Name;
    }

    public static IEnumerable<Type> TypesOf(Assembly assembly)
    {
        try
        {
            return assembly.GetTypes();
        }
        catch (ReflectionTypeLoadException some)
        {
            return some.Types.OfType<Type>();
        }
    }

    /// `name` may have a namespace. It is null if there is no such type.
    public static Type Find(Frame frame, string name, Type[] arguments)
    {
        if (Keywords.TryGetValue(name, out var keyword)) return keyword;
        for (var outer = frame.Owner; outer != null; outer = Frame.Enclosing(outer))
        {
            if (outer.IsGenericType && Array.FindIndex(outer.GetGenericTypeDefinition().GetGenericArguments(), each => each.Name == name) is >= 0 and var index)
                return outer.GetGenericArguments()[index];
            if (Nested(outer, name, arguments) is { } nested) return nested;
        }
        name = WithArity(name, arguments);
        string[] own = frame.Owner?.Namespace?.Split('.') ?? [];
        var spaces = Enumerable.Range(0, own.Length + 1).Reverse().Select(length => string.Join('.', own[..length])).Concat(Usual);
        var assemblies = AppDomain.CurrentDomain.GetAssemblies().OrderBy(assembly => assembly != frame.Owner?.Assembly).ToList();
        bool IsVisible(Type type) => type != null && (type.IsPublic || type.Assembly == frame.Owner?.Assembly);
        var found = spaces.SelectMany(space => assemblies.Select(assembly => Defined(assembly, space == "" ? name : $"{space}.{name}"))).FirstOrDefault(IsVisible)
            ?? (frame.Owner == null ? null : TypesOf(frame.Owner.Assembly).FirstOrDefault(type => type.Name == name && !type.IsNested));
        return arguments.Length == 0 ? found : found?.MakeGenericType(arguments);
    }

    static Type Defined(Assembly assembly, string name)
    {
        try
        {
            return assembly.GetType(name);
        }
        catch (System.IO.IOException)
        {
            // It is forwarded to an assembly that is missing.
            return null;
        }
    }

    public static Type Nested(Type outer, string name, Type[] arguments)
    {
        foreach (var holder in Members.Lineage(outer))
        {
            if (holder.GetNestedType(WithArity(name, arguments), BindingFlags.Public | BindingFlags.NonPublic) is { } type)
                return type.IsGenericTypeDefinition ? type.MakeGenericType([.. holder.GetGenericArguments(), .. arguments]) : type;
        }
        return null;
    }

    static string WithArity(string name, Type[] arguments) => arguments.Length == 0 ? name : $"{name}`{arguments.Length}";
}
