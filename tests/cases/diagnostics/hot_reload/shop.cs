using System;
using System.Collections.Generic;
using System.ComponentModel;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

public class Shop
{
    static int visits;
    int sold;
#if V1
    string owner;
    (string Name, decimal Price) last;
    static List<string> log;
    const int Limit = 7;

    public int Stock { get; set; }
    string Greet(string who, int times) => string.Concat(Enumerable.Repeat(who, times));
#endif
#if V2
    long counted;
    public event Action Closed;
#endif

#if V2
    [Description("second")]
#elif !V1
    [Description("first")]
#endif
    public static int Rate()
    {
#if V2
        return 3;
#elif V1
        return 2;
#else
        return 1;
#endif
    }

    public virtual string Visit()
    {
        string seen = $"visit {++visits}, sale {++sold}";
#if V1
        (log ??= new()).Add(owner ??= $"owner {sold}");
        last.Name += "é";
        last.Price += 1.5m;
        Stock += Limit;
        seen += $", {Greet(owner, 2)}, {last}, {Stock}, {log.Count}, {log.Sum(each => each.Length + sold)}";
#endif
#if V2
        Interlocked.Add(ref counted, 10);
        Closed = () => counted++;
        Closed();
        seen += $", {counted}, {new Receipt(sold)}, {Later(sold).Result}, {new[] { 3, 1, 4, 1, 5 }.Max()}, {"bytes"u8.Length}";
#endif
#if V3
        try { throw new FormatException("caught"); }
        catch (FormatException error) when (sold > 0) { seen = $"{error.Message} {owner} {counted}"; }
#endif
        return seen;
    }

#if V2
    static async Task<int> Later(int value)
    {
        await Task.Yield();
        return value * 100;
    }
#endif
}

public class Shelf<T>
{
#if V1
    T previous;
    static int puts;
    static string Pair<U>(T first, U second) => $"{first}|{second}";
#endif

    public string Put(T item)
    {
#if V1
        string pair = Pair(previous, ++puts);
        previous = item;
        return pair;
#else
        return $"{item}";
#endif
    }
}

#if V2
public record Receipt(int Number) : IComparable<Receipt>
{
    public int CompareTo(Receipt other) => Number - other.Number;
}
#endif
