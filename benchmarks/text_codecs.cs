// Scans and converts a log with the library's vectorized helpers: SearchValues, Base64, hex and UTF-8.
using System;
using System.Buffers;
using System.Text;

var builder = new StringBuilder();
string[] words = ["GET", "/api/items", "café", "200", "user=ada", "<b>", "took", "élan", "ms;", "\"ok\""];
ulong state = 5;
while (builder.Length < 200_000)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    int pick = (int)(state >> 40) % 400;
    builder.Append(pick < words.Length ? words[pick] : "request").Append(pick % 31 == 0 ? '\n' : ' ');
}
string log = builder.ToString();
SearchValues<char> special = SearchValues.Create("<>&\"';="), accents = SearchValues.Create("éèêàçùôî");
SearchValues<string> methods = SearchValues.Create(["GET", "POST", "DELETE"], StringComparison.Ordinal);

long specials = 0, accented = 0, requests = 0, checksum = 0;
byte[] bytes = new byte[2 * log.Length], back = new byte[2 * log.Length];
char[] chars = new char[4 * log.Length];
for (int round = 0; round < 3000; round++)
{
    ReadOnlySpan<char> text = log.AsSpan(round % 16);
    specials += Count(text, rest => rest.IndexOfAny(special));
    accented += Count(text, rest => rest.IndexOfAny(accents));
    requests += Count(text, rest => rest.IndexOfAny(methods));
    int length = Encoding.UTF8.GetBytes(text, bytes);
    Convert.TryToBase64Chars(bytes.AsSpan(0, length), chars, out int written);
    checksum = checksum * 31 + chars[written / 2];
    Convert.TryToHexString(bytes.AsSpan(0, length), chars, out written);
    Convert.FromHexString(chars.AsSpan(0, written), back, out _, out written);
    checksum = checksum * 31 + back[written - 1 - round];
}
Console.WriteLine($"{specials} special, {accented} accented, {requests} requests, checksum {checksum}");

static int Count(ReadOnlySpan<char> text, Func<ReadOnlySpan<char>, int> find)
{
    int count = 0;
    for (int at; (at = find(text)) >= 0; text = text[(at + 1)..])
        count++;
    return count;
}
