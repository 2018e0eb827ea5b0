using System.Globalization;
using System.Text;

namespace Claret.Debugging;

/// A value on one line.
static class Formatting
{
    public const string EscapeLetters = "\\0abfnrtv", EscapedCharacters = "\\\0\a\b\f\n\r\t\v";
    const int LongestText = 10_000;
    /// A `DebuggerDisplay` may show other objects, and they it.
    const int MostNesting = 4;

    /// What a call of a method that returns nothing gives.
    public static readonly object Void = new();

    [ThreadStatic] static int nesting;

    /// Whether it has no parts worth showing.
    public static bool IsPlain(object value) => value is null or string or decimal or Enum or Pointer || value == Void || value.GetType().IsPrimitive;

    public static DebuggerDisplayAttribute Display(object value) =>
        Members.Lineage(value?.GetType()).SelectMany(type => type.GetCustomAttributes<DebuggerDisplayAttribute>(false)).FirstOrDefault();

    public static unsafe string Describe(object value) => value switch
    {
        null => "null",
        bool truth => truth ? "true" : "false",
        char character => Quote(character.ToString(), '\''),
        string text => Quote(text, '"'),
        nint or nuint => $"0x{value:x}",
        Pointer => $"0x{(nint)Pointer.Unbox(value):x}",
        Enum => value.ToString().Replace(", ", " | "),
        _ when value == Void => "void",
        _ when IsPlain(value) => Convert.ToString(value, CultureInfo.InvariantCulture),
        Array array => $"{{{TypeNames.Short(array.GetType().GetElementType())}[{string.Join(", ", Enumerable.Range(0, array.Rank).Select(array.GetLength))}]}}",
        _ => AsItSays(value) ?? $"{{{TypeNames.Short(value.GetType())}}}",
    };

    static string AsItSays(object value)
    {
        if (!Agent.RunsCode || nesting == MostNesting) return null;
        nesting++;
        try
        {
            if (value is Exception exception) return Shorten($"{{{exception.GetType()}: {exception.Message}}}");
            var own = value.GetType().GetMethod("ToString", Type.EmptyTypes).DeclaringType;
            // Whichever is declared in the more derived class wins.
            foreach (var type in Members.Lineage(value.GetType()).TakeWhile(type => type != typeof(object) && type != typeof(ValueType)))
            {
                if (type.GetCustomAttributes<DebuggerDisplayAttribute>(false).FirstOrDefault() is { } display)
                    return Shorten(Interpolate(new Frame(value), display.Value.Replace("\\{", "{{").Replace("\\}", "}}"), quotes: true));
                if (type == own) return Shorten($"{{{value}}}");
            }
            return null;
        }
        catch (Exception error) when (Agent.IsProgramFault(error))
        {
            return $"{{{TypeNames.Short(value.GetType())}: showing it threw {TypeNames.Short(error.GetType())}}}";
        }
        finally
        {
            nesting--;
        }
    }

    /// Replaces each `{expression}`. Of the suffixes after a comma, `nq` leaves a string's quotes off and `h` is hexadecimal.
    public static string Interpolate(Frame frame, string template, bool quotes)
    {
        var text = new StringBuilder();
        for (int at = 0; at < template.Length; at++)
        {
            bool isDoubled = template[at] is '{' or '}' && template.ElementAtOrDefault(at + 1) == template[at];
            int end = template[at] == '{' && !isDoubled ? template.IndexOf('}', at) : -1;
            if (end < 0)
            {
                text.Append(template[isDoubled ? at++ : at]);
                continue;
            }
            string expression = template[(at + 1)..end];
            List<string> suffixes = [];
            while (expression.LastIndexOf(',') is > 0 and var comma && expression[(comma + 1)..].Trim() is var suffix && suffix.All(char.IsAsciiLetter))
            {
                suffixes.Add(suffix);
                expression = expression[..comma];
            }
            text.Append(Hole(frame, expression, quotes && !suffixes.Contains("nq"), suffixes.Contains("h")));
            at = end;
        }
        return text.ToString();
    }

    static string Hole(Frame frame, string expression, bool quotes, bool isHexadecimal)
    {
        try
        {
            object value = Parser.Evaluate(frame, expression).Value;
            return value is string text && !quotes ? text : isHexadecimal ? $"0x{value:x}" : Describe(value);
        }
        catch (Exception error) when (Agent.IsProgramFault(error))
        {
            return $"<{error.Message}>";
        }
    }

    static string Shorten(string text) => text.Length > LongestText ? text[..LongestText] + "..." : text;

    static string Quote(string text, char quote)
    {
        string Escape(char each) => each == quote ? $"\\{each}"
            : EscapedCharacters.IndexOf(each) is >= 0 and var index ? $"\\{EscapeLetters[index]}"
            : char.IsControl(each) ? $"\\u{(int)each:x4}" : each.ToString();
        return quote + string.Concat(Shorten(text).Select(Escape)) + quote;
    }
}
