namespace Claret.Debugging;

/// Turns a C# expression into a function that evaluates it. Members are looked up in the types that values turn out to have.
sealed class Parser(Frame frame, List<Token> tokens)
{
    const int MostNesting = 200;

    /// The binary operators, the loosest first.
    static readonly string[][] Levels =
        [["??"], ["||"], ["&&"], ["|"], ["^"], ["&"], ["==", "!="], ["<", ">", "<=", ">=", "is", "as"], ["<<", ">>"], ["+", "-"], ["*", "/", "%"]];

    int at, nesting;

    Token Current => tokens[at];

    public static Place Evaluate(Frame frame, string text)
    {
        var parser = new Parser(frame, new Lexer(text.Trim().TrimEnd(';')).Tokens());
        var expression = parser.Expression();
        parser.Expect("");
        return expression();
    }

    bool Is(string text) => Current.Literal == null && Current.Text == text;

    bool Accept(string text)
    {
        if (!Is(text)) return false;
        if (text != "") at++;
        return true;
    }

    void Expect(string text)
    {
        if (!Accept(text)) throw Unexpected();
    }

    Refusal Unexpected() => new(Is("") ? "The expression ends too soon." : Is("=>") ? "Lambdas cannot be evaluated." : $"'{Current.Text}' is not expected here.");

    string Name() => Current.IsName ? tokens[at++].Text.TrimStart('@') : throw Unexpected();

    Func<Place> Expression()
    {
        var first = Binary(0);
        if (Accept("?"))
        {
            var yes = Expression();
            Expect(":");
            var no = Expression();
            return () => Operators.Truth(first().Value) ? yes() : no();
        }
        if (Array.Find(["=", "+=", "-=", "*=", "/="], Accept) is not { } symbol) return first;
        var given = Expression();
        return () => Assign(first(), symbol.TrimEnd('='), given().Value);
    }

    static Place Assign(Place target, string symbol, object value)
    {
        target.Value = value = symbol == "" ? Conversions.Implicit(value, target.Type) : Conversions.Explicit(Operators.Binary(symbol, target.Value, value), target.Type);
        return Place.Of(value);
    }

    bool AcceptOperator(string symbol)
    {
        bool isShift = Is(">") && tokens[at + 1].Text == ">";
        if (symbol == ">>" && isShift) at += 2;
        return isShift ? symbol == ">>" : Accept(symbol);
    }

    Func<Place> Binary(int level)
    {
        if (level == Levels.Length) return Unary();
        var result = Binary(level + 1);
        while (Array.Find(Levels[level], AcceptOperator) is { } symbol)
        {
            var left = result;
            if (symbol is "is" or "as")
            {
                result = TypeTest(left, symbol);
                continue;
            }
            var right = Binary(level + 1);
            result = symbol switch
            {
                "??" => () => Place.Of(left().Value ?? right().Value),
                "||" => () => Place.Of(Operators.Truth(left().Value) || Operators.Truth(right().Value)),
                "&&" => () => Place.Of(Operators.Truth(left().Value) && Operators.Truth(right().Value)),
                _ => () => Place.Of(Operators.Binary(symbol, left().Value, right().Value)),
            };
        }
        return result;
    }

    Func<Place> TypeTest(Func<Place> subject, string symbol)
    {
        bool isNegated = symbol == "is" && Accept("not");
        if (symbol == "is" && Accept("null")) return () => Place.Of(subject().Value == null != isNegated);
        var type = RequiredType();
        return () => subject().Value is var value && symbol == "is" ? Place.Of(type.IsInstanceOfType(value) != isNegated) : Place.Of(type.IsInstanceOfType(value) ? value : null);
    }

    Func<Place> Unary()
    {
        if (++nesting > MostNesting) throw new Refusal("The expression is nested too deeply.");
        var result = Prefixed() ?? Postfix(Primary());
        nesting--;
        return result;
    }

    Func<Place> Prefixed()
    {
        if (Array.Find(["-", "+", "!", "~", "^", "++", "--"], Accept) is { } symbol)
        {
            var operand = Unary();
            return symbol.Length == 2 ? () => Assign(operand(), symbol[..1], 1) : () => Place.Of(Operators.Unary(symbol, operand().Value));
        }
        int start = at;
        if (Accept("(") && !IsVariable() && TypeOrNull() is { } type && Accept(")"))
        {
            var operand = Unary();
            return () => new Place(type, () => Conversions.Explicit(operand().Value, type)).Settled();
        }
        at = start;
        return null;
    }

    Func<Place> Postfix(Func<Place> result)
    {
        while (true)
        {
            var holder = result;
            if (Is("?.") || Is("?["))
            {
                Place known = null;
                tokens[at] = new Token(Current.Text[1..]);
                var rest = Postfix(() => known);
                return () => (known = holder().Settled()).Value == null ? known : rest();
            }
            if (Accept("."))
            {
                result = Member(holder, Name());
            }
            else if (Is("["))
            {
                var indexes = Arguments("[", "]");
                result = () => Members.Element(holder(), indexes());
            }
            else if (Is("("))
            {
                result = Member(holder, "Invoke");
            }
            else if (Array.Find(["++", "--"], Accept) is { } symbol)
            {
                result = () =>
                {
                    var target = holder();
                    var old = Place.Of(target.Value);
                    Assign(target, symbol[..1], 1);
                    return old;
                };
            }
            else if (!Accept("!"))
            {
                return result;
            }
        }
    }

    Func<object[]> Arguments(string open, string close)
    {
        List<Func<Place>> all = [];
        Expect(open);
        while (!Accept(close))
        {
            if (all.Count > 0) Expect(",");
            all.Add(Expression());
        }
        return () => all.Select(each => each().Value).ToArray();
    }

    /// The type arguments of a call that starts here; null if none does.
    Type[] CallOrNull()
    {
        int start = at;
        if (TypeArguments() is { } arguments && Is("(")) return arguments;
        at = start;
        return null;
    }

    Func<Place> Member(Func<Place> holder, string name)
    {
        Refusal Missing(Place place, string what) => new($"{TypeNames.Short(place.Value?.GetType() ?? place.Type)} has no {what}.");
        if (CallOrNull() is not { } typeArguments) return () => holder().Settled() is var place ? Members.Find(place, name) ?? throw Missing(place, $"member '{name}'") : null;
        var arguments = Arguments("(", ")");
        return () =>
        {
            var place = holder().Settled();
            var (target, given) = (place.NotNull(), arguments());
            return Call(Overloads.Named(target.GetType(), name, Members.Instance), target, typeArguments, given)
                ?? Call(Overloads.Extensions(frame, name), null, typeArguments, [target, .. given])
                ?? (Members.Find(place, name)?.Value is Delegate function ? Call([function.GetType().GetMethod("Invoke")], function, [], given) : null)
                ?? throw Missing(place, $"method '{name}' for these arguments");
        };
    }

    static Place Call(IEnumerable<MethodBase> candidates, object target, Type[] typeArguments, object[] given) =>
        Overloads.Choose(candidates, typeArguments, given) is var (method, arguments) ? Overloads.Call(method, target, arguments) : null;

    /// The frame's class and those around it.
    IEnumerable<Type> Owners()
    {
        for (var type = frame.Owner; type != null; type = Frame.Enclosing(type)) yield return type;
    }

    Place Variable(string name) =>
        frame.Variables.GetValueOrDefault(name)
            ?? (frame.This != null && Members.Declares(frame.Owner, name) ? Members.Find(frame.This, name) : null)
            ?? Owners().Select(type => Members.FindStatic(type, name)).FirstOrDefault(place => place != null);

    bool IsVariable() => Current.IsName && Variable(Current.Text.TrimStart('@')) != null;

    Func<Place> Primary()
    {
        if (Current.Literal is { } literal)
        {
            at++;
            return () => Place.Of(literal);
        }
        if (Array.Find(["true", "false", "null"], Accept) is { } word) return () => Place.Of(word == "null" ? null : word == "true");
        if (Accept("new")) return Creation(RequiredType());
        if (Array.Find(["typeof", "default"], Accept) is { } keyword)
        {
            Expect("(");
            var type = RequiredType();
            Expect(")");
            return () => Place.Of(keyword == "typeof" ? type : Array.CreateInstance(type, 1).GetValue(0));
        }
        if (Accept("("))
        {
            var inner = Expression();
            Expect(")");
            return inner;
        }
        int start = at;
        string name = Name();
        if (Is("=>")) throw Unexpected();
        // Of `Color Color`, the type is meant if only that has the next member.
        var variable = Variable(name);
        if (variable != null && !(variable.Type.Name == name && Is(".") && Members.FindStatic(variable.Type, tokens[at + 1].Text) != null)) return () => variable;
        if (CallOrNull() is { } typeArguments) return StaticCall(Owners(), frame.This, name, typeArguments);
        at = start;
        return Static(NamedType() ?? throw new Refusal($"The name '{name}' does not exist here."));
    }

    Func<Place> Static(Type type)
    {
        if (!Accept(".")) throw new Refusal($"{TypeNames.Short(type)} is a type.");
        string name = Name();
        if (Members.FindStatic(type, name) is { } place) return () => place;
        return StaticCall([type], null, name, CallOrNull() ?? throw new Refusal($"{TypeNames.Short(type)} has no member '{name}'."));
    }

    /// It is an instance method's if there is a `self` that has one.
    Func<Place> StaticCall(IEnumerable<Type> types, Place self, string name, Type[] typeArguments)
    {
        var arguments = Arguments("(", ")");
        return () =>
        {
            object[] given = arguments();
            var own = self == null ? null : Overloads.Choose(Overloads.Named(frame.Owner, name, Members.Instance), typeArguments, given);
            if (own is var (method, converted)) return Overloads.Call(method, self.NotNull(), converted);
            return Call(types.SelectMany(type => Overloads.Named(type, name, Members.Static)), null, typeArguments, given)
                ?? throw new Refusal($"There is no method '{name}' for these arguments.");
        };
    }

    Func<Place> Creation(Type type)
    {
        bool isArray = Is("[");
        var arguments = isArray ? Arguments("[", "]") : Arguments("(", ")");
        return () =>
        {
            object[] given = arguments();
            if (isArray) return Place.Of(Array.CreateInstance(type, given.Select(length => (int)Conversions.Implicit(length, typeof(int))).ToArray()));
            return Call(type.GetConstructors(Members.Instance), null, [], given)
                ?? (type.IsValueType && given.Length == 0 ? Place.Of(Activator.CreateInstance(type)) : throw new Refusal($"{TypeNames.Short(type)} has no such constructor."));
        };
    }

    Type RequiredType() => Current.Text is var name ? TypeOrNull() ?? throw new Refusal($"'{name}' is not a type.") : null;

    /// If there is none, the position is left anywhere.
    Type TypeOrNull()
    {
        if (++nesting > MostNesting) throw new Refusal("The expression is nested too deeply.");
        var type = NamedType();
        nesting--;
        if (type is { IsValueType: true } && Is("?") && tokens[at + 1].Text is ")" or ">" or "," or "[" or "" && Accept("?")) type = typeof(Nullable<>).MakeGenericType(type);
        for (; type != null && Is("[") && tokens[at + 1].Text == "]"; at += 2) type = type.MakeArrayType();
        return type;
    }

    /// Takes names for as long as they are those of a namespace, a type and its nested types.
    Type NamedType()
    {
        Type type = null;
        for (string space = ""; type == null; space += ".")
        {
            if (!Current.IsName) return null;
            space += Name();
            type = TypeNames.Find(frame, space, TypeArgumentsIfAny());
            if (type == null && !Accept(".")) return null;
        }
        for (int start = at; Accept(".") && Current.IsName; start = at)
        {
            if (TypeNames.Nested(type, Name(), TypeArgumentsIfAny()) is { } nested)
            {
                type = nested;
                continue;
            }
            at = start;
            break;
        }
        return type;
    }

    Type[] TypeArgumentsIfAny()
    {
        int start = at;
        if (TypeArguments() is { } arguments) return arguments;
        at = start;
        return [];
    }

    /// Null if a `<` starts something else.
    Type[] TypeArguments()
    {
        if (!Accept("<")) return [];
        List<Type> arguments = [];
        do
        {
            if (IsVariable() || TypeOrNull() is not { } type) return null;
            arguments.Add(type);
        }
        while (Accept(","));
        return Accept(">") ? [.. arguments] : null;
    }
}
