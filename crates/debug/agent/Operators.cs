using System.Numerics;

namespace Claret.Debugging;

static class Operators
{
    static readonly Dictionary<string, string> Methods = new()
    {
        ["+"] = "Addition", ["-"] = "Subtraction", ["*"] = "Multiply", ["/"] = "Division", ["%"] = "Modulus",
        ["&"] = "BitwiseAnd", ["|"] = "BitwiseOr", ["^"] = "ExclusiveOr", ["<<"] = "LeftShift", [">>"] = "RightShift",
        ["=="] = "Equality", ["!="] = "Inequality", ["<"] = "LessThan", [">"] = "GreaterThan", ["<="] = "LessThanOrEqual", [">="] = "GreaterThanOrEqual",
    };

    /// Arithmetic is done in the first of these that both operands convert to.
    static readonly Type[] Promoted =
        [typeof(int), typeof(uint), typeof(nint), typeof(nuint), typeof(long), typeof(ulong), typeof(float), typeof(double), typeof(decimal)];

    public static bool Truth(object value) => (bool)Conversions.Implicit(value, typeof(bool));

    public static object Unary(string symbol, object value) => (symbol, value) switch
    {
        (_, null) => null,
        ("!", _) => !Truth(value),
        ("^", _) => Index.FromEnd((int)Conversions.Implicit(value, typeof(int))),
        ("~", Enum) => Conversions.Explicit(Unary(symbol, Conversions.Underlying(value)), value.GetType()),
        ("~", _) when Conversions.IsNumber(value.GetType()) => Binary("^", value, Conversions.Explicit(-1, Binary("+", value, 0).GetType())),
        ("-", uint) => Binary("*", value, -1L),
        (_, _) when Conversions.IsNumber(value.GetType()) && value is not (ulong or nuint) => Binary("*", value, symbol == "-" ? -1 : 1),
        _ => Declared(symbol switch { "-" => "UnaryNegation", "+" => "UnaryPlus", _ => "OnesComplement" }, value)
            ?? throw new Refusal($"{TypeNames.Short(value.GetType())} has no operator {symbol}."),
    };

    public static object Binary(string symbol, object a, object b)
    {
        bool compares = symbol is "==" or "!=" or "<" or ">" or "<=" or ">=";
        if (symbol == "+" && (a is string || b is string)) return string.Concat(a, b);
        if (a is Enum || b is Enum)
        {
            object result = Binary(symbol, Conversions.Underlying(a), Conversions.Underlying(b));
            return compares || a is Enum && b is Enum && symbol == "-" ? result : Conversions.Explicit(result, (a as Enum ?? b).GetType());
        }
        if (a is bool left && b is bool right && symbol is "&" or "|" or "^") return symbol == "&" ? left & right : symbol == "|" ? left | right : left ^ right;
        if (a != null && b != null && Conversions.IsNumber(a.GetType()) && Conversions.IsNumber(b.GetType())) return Numeric(symbol, a, b);
        if (Declared(Methods[symbol], a, b) is { } declared) return declared;
        if (symbol is "==" or "!=") return (a is bool ? a.Equals(b) : ReferenceEquals(a, b)) == (symbol == "==");
        if (a == null || b == null) return compares ? false : null;
        throw NoOperator(symbol, a, b);
    }

    static object Declared(string name, params object[] operands)
    {
        var candidates = operands.OfType<object>().SelectMany(operand => Overloads.Named(operand.GetType(), "op_" + name, Members.Static));
        return Overloads.Choose(candidates.Where(method => !method.IsAbstract), [], operands) is var (method, arguments) ? Members.Invoke(method, null, arguments) : null;
    }

    static object Numeric(string symbol, object a, object b)
    {
        bool shifts = symbol is "<<" or ">>", isBitwise = shifts || symbol is "&" or "|" or "^";
        var type = Promoted.FirstOrDefault(type => Conversions.Cost(a, type) != null && (shifts || Conversions.Cost(b, type) != null));
        if (type == null || isBitwise && (Conversions.IsFloat(type) || type == typeof(decimal))) throw NoOperator(symbol, a, b);
        var method = typeof(Operators).GetMethod(isBitwise ? nameof(Bitwise) : nameof(Arithmetic), Members.Static).MakeGenericMethod(type);
        return Members.Invoke(method, null, [symbol, Conversions.Explicit(a, type), Conversions.Explicit(b, type)]);
    }

    static object Arithmetic<T>(string symbol, T a, T b) where T : INumber<T> => symbol switch
    {
        "+" => a + b, "-" => a - b, "*" => a * b, "/" => a / b, "%" => a % b,
        "==" => a == b, "!=" => a != b, "<" => a < b, ">" => a > b, "<=" => a <= b, _ => a >= b,
    };

    static T Bitwise<T>(string symbol, T a, T b) where T : IBinaryInteger<T> => symbol switch
    {
        "&" => a & b, "|" => a | b, "^" => a ^ b, "<<" => a << int.CreateTruncating(b), _ => a >> int.CreateTruncating(b),
    };

    static Refusal NoOperator(string symbol, object a, object b) =>
        new($"There is no operator {symbol} for {TypeNames.Short(a.GetType())} and {TypeNames.Short(b.GetType())}.");
}
