using System.Globalization;
using System.Text;

namespace Claret.Debugging;

/// A name, a symbol or a literal. The last of an expression has no text.
readonly record struct Token(string Text, object Literal = null)
{
    public bool IsName => Literal == null && Text != "" && (char.IsLetter(Text[0]) || Text[0] is '_' or '$' or '@');
}

sealed class Lexer(string text)
{
    /// `>>` is left to the parser, since it may end two lists of type arguments.
    static readonly string[] Pairs = ["&&", "||", "==", "!=", "<=", ">=", "<<", "??", "?.", "?[", "=>", "++", "--", "+=", "-=", "*=", "/="];

    int at;

    char Peek(int ahead = 0) => at + ahead < text.Length ? text[at + ahead] : '\0';

    public List<Token> Tokens()
    {
        List<Token> tokens = [];
        while (true)
        {
            while (char.IsWhiteSpace(Peek())) at++;
            if (at == text.Length) return [.. tokens, new Token("")];
            int start = at;
            object literal = Next();
            tokens.Add(new Token(text[start..at], literal));
        }
    }

    object Next()
    {
        if (char.IsAsciiDigit(Peek()) || Peek() == '.' && char.IsAsciiDigit(Peek(1))) return Number();
        if (Peek() == '$' && Peek(1) == '"') throw new Refusal("Interpolated strings cannot be evaluated.");
        if (Peek() == '"' || Peek() == '@' && Peek(1) == '"') return Quoted('"');
        if (Peek() == '\'') return Quoted('\'') is [var only] ? only : throw new Refusal("A character literal must have one character.");
        if (char.IsLetter(Peek()) || Peek() is '_' or '$' or '@')
        {
            for (at++; char.IsLetterOrDigit(Peek()) || Peek() == '_';) at++;
        }
        else
        {
            at += Pairs.Contains($"{Peek()}{Peek(1)}") && !(Peek(1) == '.' && char.IsAsciiDigit(Peek(2))) && !(Peek(1) == '[' && Peek(2) == ']') ? 2 : 1;
        }
        return null;
    }

    object Number()
    {
        int start = at, radix = Peek() != '0' ? 10 : char.ToLower(Peek(1)) switch { 'x' => 16, 'b' => 2, _ => 10 };
        bool IsSign() => radix == 10 && Peek() is '+' or '-' && Peek(-1) is 'e' or 'E';
        for (at++; char.IsAsciiLetterOrDigit(Peek()) || Peek() == '_' || Peek() == '.' && char.IsAsciiDigit(Peek(1)) || IsSign();) at++;
        string word = text[start..at].Replace("_", "").ToLowerInvariant(), digits = word.TrimEnd('u', 'l'), suffix = word[digits.Length..];
        try
        {
            if (radix == 10 && word[^1] == 'm') return decimal.Parse(word[..^1], NumberStyles.Float, CultureInfo.InvariantCulture);
            if (radix == 10 && word[^1] == 'f') return float.Parse(word[..^1], CultureInfo.InvariantCulture);
            if (radix == 10 && word.AsSpan().ContainsAny(".ed")) return double.Parse(word.TrimEnd('d'), CultureInfo.InvariantCulture);
            ulong value = Convert.ToUInt64(radix == 10 ? digits : digits[2..], radix);
            bool isUnsigned = suffix.Contains('u'), isLong = suffix.Contains('l');
            if (value <= int.MaxValue && !isUnsigned && !isLong) return (int)value;
            if (value <= uint.MaxValue && !isLong) return (uint)value;
            return value <= long.MaxValue && !isUnsigned ? (long)value : (object)value;
        }
        catch (Exception error) when (error is FormatException or OverflowException or ArgumentException)
        {
            throw new Refusal($"'{text[start..at]}' is not a number.");
        }
    }

    string Quoted(char quote)
    {
        bool isVerbatim = Peek() == '@';
        var contents = new StringBuilder();
        for (at += isVerbatim ? 2 : 1; at < text.Length; at++)
        {
            if (Peek() == quote && !(isVerbatim && Peek(1) == quote))
            {
                at++;
                return contents.ToString();
            }
            if (isVerbatim && Peek() == quote) at++;
            contents.Append(!isVerbatim && Peek() == '\\' ? Escaped() : Peek());
        }
        throw new Refusal("A quote is not closed.");
    }

    char Escaped()
    {
        at++;
        if (Peek() == 'u' && at + 4 < text.Length && ushort.TryParse(text.AsSpan(at + 1, 4), NumberStyles.HexNumber, null, out ushort code))
        {
            at += 4;
            return (char)code;
        }
        int index = Formatting.EscapeLetters.IndexOf(Peek());
        return index >= 0 ? Formatting.EscapedCharacters[index] : Peek() is '\'' or '"' ? Peek() : throw new Refusal($"'\\{Peek()}' is no escape.");
    }
}
