namespace Claret.Debugging;

/// A row in a tree of variables: a value, or else a group of rows. `Expression` evaluates to the value, unless it is null.
sealed record Item(string Name, Place Place, string Expression, Node Group = null);

/// What a row expands to: numbered elements, which an editor may ask for in pages, and named members.
sealed class Node(Frame frame, Func<IEnumerable<Item>> named, int count = 0, Func<int, Item> element = null)
{
    /// For an editor that asks for all of them.
    const int MostAtOnce = 1000;

    /// The elements that have been shown, by name.
    readonly Dictionary<string, Item> shown = [];

    public Frame Frame => frame;
    public int Count => count;

    public IEnumerable<Item> Named() => named();

    public IEnumerable<Item> Elements(int start, int most)
    {
        int end = (int)Math.Min(count, (long)start + (most > 0 ? most : MostAtOnce));
        for (int index = Math.Max(start, 0); index < end; index++)
        {
            var item = element(index);
            yield return shown[item.Name] = item;
        }
        if (most <= 0 && end < count) yield return Group($"[{end}..{count - 1}]", new Node(frame, () => [], count - end, index => element(end + index)));
    }

    public Item Child(string name) => shown.GetValueOrDefault(name) ?? named().FirstOrDefault(item => item.Name == name && item.Group == null);

    static Item Group(string name, Node node) => new(name, null, null, node);

    public static Node OfStatics(Frame frame, Type type) =>
        new(frame, () => Visible(type, Members.Static).Select(member => new Item(Members.Name(member), Members.Of(null, member), null)));

    /// Null if it has no parts.
    public static Node OfValue(Frame frame, Item item, object value)
    {
        if (Formatting.IsPlain(value)) return null;
        if (value is Array array) return new Node(frame, () => [], array.Length, index => ElementOf(array, index, item.Expression));
        if (!Agent.RunsCode || ProxyType(value.GetType()) is not { } proxyType) return new Node(frame, () => Raw(frame, item, value));

        var proxy = new Lazy<Place>(() => Place.Of(Activator.CreateInstance(proxyType, Members.Instance | BindingFlags.DoNotWrapExceptions, null, [value], null)));
        var members = Visible(proxyType, Members.Instance).Where(member => member is FieldInfo { IsPublic: true } or PropertyInfo { GetMethod.IsPublic: true }).ToList();
        var rawView = Group("Raw View", new Node(frame, () => Raw(frame, item, value)));
        // Most collections' proxies only copy the elements to an array, which is put off until they are wanted.
        if (members is [PropertyInfo { PropertyType.IsSZArray: true } only] && IsRootHidden(only) && CountOf(value) is int count)
        {
            if (value is IList list)
                return new Node(frame, () => [rawView], count, index => Labelled($"[{index}]", Members.Element(Place.Of(list), [index]), Extend(item.Expression, $"[{index}]")));
            var copy = new Lazy<Array>(() => (Array)Members.Of(proxy.Value, only).Value);
            return new Node(frame, () => [rawView], count, index => ElementOf(copy.Value, index, null));
        }
        return new Node(frame, () => members.SelectMany(member => Rows(frame, proxy.Value, member, null)).Append(rawView));
    }

    static int? CountOf(object collection)
    {
        try
        {
            return Members.Find(Place.Of(collection), "Count")?.Value as int?;
        }
        catch (Exception error) when (Agent.IsProgramFault(error))
        {
            return null;
        }
    }

    static string Extend(string expression, string suffix) => expression == null ? null : expression + suffix;

    static Item ElementOf(Array array, int index, string expression)
    {
        var at = new object[array.Rank];
        for (int rank = array.Rank - 1; rank >= 0; index /= array.GetLength(rank--)) at[rank] = array.GetLowerBound(rank) + index % array.GetLength(rank);
        string name = $"[{string.Join(", ", at)}]";
        return Labelled(name, Members.Element(Place.Of(array), at), Extend(expression, name));
    }

    /// A dictionary's entries name themselves by their keys.
    static Item Labelled(string name, Place place, string expression)
    {
        if (Agent.RunsCode && place.Value is { } value && Formatting.Display(value)?.Name is { Length: > 0 } template)
            name = Formatting.Interpolate(new Frame(value), template, quotes: true);
        return new Item(name, place, expression);
    }

    static IEnumerable<Item> Raw(Frame frame, Item item, object value)
    {
        // A struct's fields are assigned through its place.
        var holder = item.Place.Type.IsValueType ? item.Place : Place.Of(value);
        foreach (var row in Visible(value.GetType(), Members.Instance).SelectMany(member => Rows(frame, holder, member, item.Expression))) yield return row;
        if (Visible(value.GetType(), Members.Static).Any()) yield return Group("Static members", OfStatics(frame, value.GetType()));
        if (value is IEnumerable sequence && Agent.RunsCode)
            yield return Group("Results View", new Node(frame, () => sequence.Cast<object>().Take(MostAtOnce).Select((each, index) => new Item($"[{index}]", Place.Of(each), null))));
    }

    static IEnumerable<Item> Rows(Frame frame, Place holder, MemberInfo member, string expression)
    {
        var item = new Item(Members.Name(member), Members.Of(holder, member), Extend(expression, "." + Members.Name(member)));
        if (!IsRootHidden(member) || !Agent.RunsCode) return [item];
        return OfValue(frame, item, item.Place.Value) is { } inner ? inner.Elements(0, 0).Concat(inner.Named()) : [];
    }

    static DebuggerBrowsableState? Browsable(MemberInfo member) => member.GetCustomAttribute<DebuggerBrowsableAttribute>()?.State;

    static bool IsRootHidden(MemberInfo member) => Browsable(member) == DebuggerBrowsableState.RootHidden;

    /// The public ones first. What the compiler has made, and what implements an interface explicitly, is left out.
    static IEnumerable<MemberInfo> Visible(Type type, BindingFlags flags) =>
        Members.Lineage(type).SelectMany(each => each.GetMembers(flags))
            .Where(member => Members.IsValue(member) && !Members.Name(member).AsSpan().ContainsAny("<.$") && Browsable(member) != DebuggerBrowsableState.Never)
            .DistinctBy(Members.Name)
            .OrderBy(member => member is not (FieldInfo { IsPublic: true } or PropertyInfo { GetMethod.IsPublic: true }))
            .ThenBy(Members.Name, StringComparer.OrdinalIgnoreCase);

    static Type ProxyType(Type type)
    {
        foreach (var owner in Members.Lineage(type))
        {
            if (owner.GetCustomAttributes<DebuggerTypeProxyAttribute>(false).FirstOrDefault()?.ProxyTypeName is not { } name) continue;
            var proxy = Type.GetType(name, _ => owner.Assembly, null) ?? Type.GetType(name);
            return proxy is { IsGenericTypeDefinition: true } ? proxy.MakeGenericType(owner.GetGenericArguments()) : proxy;
        }
        return null;
    }
}
