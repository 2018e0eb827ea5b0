namespace Claret.Debugging;

/// The variables of a method as they were written, wherever the compiler has put them.
sealed class Frame
{
    readonly bool[] hoisted;

    /// The class that the programmer put the method in. It is null for no frame at all.
    public Type Owner { get; }
    public OrderedDictionary<string, Place> Variables { get; } = [];
    public Place This => Variables.GetValueOrDefault("this");

    /// `hoisted` says which of a state machine's locals are in scope.
    public Frame(Type owner, IEnumerable<(string Name, Place Place)> variables, bool[] hoisted)
    {
        this.hoisted = hoisted;
        for (Owner = owner; Owner?.DeclaringType != null && IsGenerated(Owner);) Owner = Enclosing(Owner);
        foreach (var (name, place) in variables) Add(name, place);
    }

    /// For the expressions in a class's `DebuggerDisplay`.
    public Frame(object value)
    {
        Owner = value.GetType();
        Variables["this"] = Place.Of(value);
    }

    /// With the type arguments that a nested class repeats.
    public static Type Enclosing(Type type) => type.DeclaringType is { IsGenericTypeDefinition: true } outer && !type.ContainsGenericParameters
        ? outer.MakeGenericType(type.GetGenericArguments()[..outer.GetGenericArguments().Length])
        : type.DeclaringType;

    /// A closure or a state machine.
    static bool IsGenerated(Type type) => type.IsNested && type.Name.StartsWith('<');

    void Add(string name, Place place)
    {
        if (name == "<>4__this") name = "this";
        if (IsGenerated(place.Type) && (name is "this" or "" || name.Contains("<>8__")))
        {
            AddFields(place);
        }
        else if (name.StartsWith('<') && name.Split(">5__") is [var written, var number])
        {
            if (hoisted.Length == 0 || hoisted.ElementAtOrDefault(int.Parse(number) - 1)) Variables[written[1..]] = place;
        }
        else if (name == "this")
        {
            Variables.Remove(name);
            Variables.Insert(0, name, place);
        }
        else if (name != "" && !name.Contains('<') && !name.Contains('$'))
        {
            Variables[name] = place;
        }
    }

    void AddFields(Place holder)
    {
        try
        {
            // A closure is made only once its scope has been entered.
            if (holder.Value == null) return;
        }
        catch (Refusal)
        {
            Variables["captured variables"] = holder;
            return;
        }
        foreach (var field in holder.Type.GetFields(Members.Instance)) Add(field.Name, Members.Of(holder, field));
    }
}
