// Everyday operations, each timed alone once it is hot. Prints a name, a checksum and the best time of a call in ns.
// Arguments choose operations by name.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;

foreach (var (name, operation) in Operations.All.Where(each => args.Length == 0 || args.Contains(each.Name)))
{
    double best = double.MaxValue;
    for (int round = 0; round < 16; round++)
    {
        var clock = Stopwatch.StartNew();
        int calls = 0;
        for (; clock.ElapsedMilliseconds < 60; calls += 8)
            for (int i = 0; i < 8; i++) Operations.Sink = operation();
        best = Math.Min(best, clock.Elapsed.TotalNanoseconds / calls);
    }
    Console.WriteLine($"{name} {operation()} {best:F0}");
}

static class Operations
{
    interface IShape { int Sides(); }
    class Shape<T> : IShape { public int Sides() => Unsafe.SizeOf<T>(); }
    abstract class Visitor { public abstract T Visit<T>(T value); }
    class First : Visitor { public override T Visit<T>(T value) => value; }
    class Second : Visitor { public override T Visit<T>(T value) => value; }
    record Entry(int Number, string Name);

    public static long Sink;

    static readonly IShape[] Kinds =
    [
        new Shape<byte>(), new Shape<short>(), new Shape<int>(), new Shape<long>(),
        new Shape<char>(), new Shape<float>(), new Shape<double>(), new Shape<Guid>(),
    ];
    static readonly IShape[] Shapes = Enumerable.Range(0, 1024).Select(i => Kinds[i % 8]).ToArray();
    static readonly Visitor[] Visitors = [new First(), new Second()];
    static readonly string[] Words = ("abstract as base bool break byte case catch char checked class const continue decimal "
        + "default delegate do double else enum event explicit extern false finally other thing").Split(' ');
    static readonly int[] Numbers = Enumerable.Range(0, 4096).Select(i => i * 7919 % 1000).ToArray(), Spare = new int[4096];
    static readonly byte[] Bytes = Numbers.Select(n => (byte)n).ToArray(), OtherBytes = [.. Enumerable.Reverse(Bytes)];
    static readonly double[,] Grid = new double[64, 64];
    static readonly Dictionary<int, int> ByNumber = Numbers.Distinct().ToDictionary(n => n);
    static readonly ConcurrentDictionary<string, int> ByWord = new(Words.Select(word => KeyValuePair.Create(word, 1)));
    static readonly HashSet<Entry> Entries = [.. Words.Select((word, i) => new Entry(i, word))];
    static readonly object[] Objects = Numbers.Take(1024).Select(n => (n % 3) switch { 0 => (object)n, 1 => "s", _ => new List<int>() }).ToArray();
    static int counter;
    static readonly Action<int> Raised = (Action<int>)(n => counter += n) + (n => counter -= n);

    static int Keyword(string word) => word switch
    {
        "abstract" => 1, "as" => 2, "base" => 3, "bool" => 4, "break" => 5, "byte" => 6, "case" => 7, "catch" => 8, "char" => 9,
        "checked" => 10, "class" => 11, "const" => 12, "continue" => 13, "decimal" => 14, "default" => 15, "delegate" => 16,
        "do" => 17, "double" => 18, "else" => 19, "enum" => 20, "event" => 21, "explicit" => 22, "extern" => 23, "false" => 24,
        "finally" => 25, _ => 0,
    };

    static IEnumerable<int> Evens(int limit)
    {
        for (int i = 0; i < limit; i++) if (i % 2 == 0) yield return i;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Window(int[] items, int start, int length)
    {
        long sum = 0;
        for (int i = 0; i < length; i++) sum += items[start + i] ^ i;
        return sum;
    }

    static long Transposed()
    {
        double sum = 0;
        for (int i = 0; i < 64; i++) for (int j = 0; j < 64; j++) { Grid[i, j] = i + j; sum += Grid[j, i]; }
        return (long)sum;
    }

    static long Sorted()
    {
        var queue = new PriorityQueue<int, int>();
        for (int i = 0; i < 512; i++) queue.Enqueue(i, Numbers[i]);
        long sum = 0;
        while (queue.TryDequeue(out _, out int priority)) sum += priority;
        return sum;
    }

    static int Kind(object item) => item switch { int n => n, IList<string> => 1, IEnumerable<int> => 2, _ => 3 };
    static int Describe(Type type) => (type.IsValueType ? 1 : 0) + (typeof(IComparable).IsAssignableFrom(type) ? 2 : 0) + type.Name.Length;

    public static readonly (string Name, Func<long> Run)[] All =
    [
        ("megamorphic", () => { long sum = 0; foreach (var shape in Shapes) sum += shape.Sides(); return sum; }),
        ("generic_virtual", () => { long sum = 0; for (int i = 0; i < 1024; i++) sum += Visitors[i & 1].Visit(i); return sum; }),
        ("patterns", () => { long sum = 0; foreach (var item in Objects) sum += Kind(item); return sum; }),
        ("events", () => { for (int i = 0; i < 1024; i++) Raised(i); return counter; }),
        ("string_switch", () => { long sum = 0; for (int i = 0; i < 16; i++) foreach (var word in Words) sum += Keyword(word); return sum; }),
        ("iterator", () => { long sum = 0; foreach (int n in Evens(1024)) sum += n; return sum; }),
        ("count_if", () => { int count = 0; foreach (int n in Numbers) if (n > 500) count++; return count; }),
        ("maximum", () => { int most = 0; foreach (int n in Numbers) most = Math.Max(most, n); return most; }),
        ("span_add", () => { Span<int> from = Numbers, to = Spare; for (int i = 0; i < from.Length; i++) to[i] = from[i] + 3; return to[9]; }),
        ("byte_distance", () => { long sum = 0; for (int i = 0; i < Bytes.Length; i++) sum += Math.Abs(Bytes[i] - OtherBytes[i]); return sum; }),
        ("window", () => Window(Numbers, 17, 4000)),
        ("grid", Transposed),
        ("dictionary", () => { long sum = 0; foreach (int n in Numbers) if (ByNumber.TryGetValue(n, out int found)) sum += found; return sum; }),
        ("concurrent_dictionary", () => { long sum = 0; for (int i = 0; i < 16; i++) foreach (var word in Words) sum += ByWord[word]; return sum; }),
        ("records", () => { long count = 0; for (int i = 0; i < 256; i++) if (Entries.Contains(new(i % 27, Words[i % 27]))) count++; return count; }),
        ("identity_hash", () => { var set = new HashSet<object>(); for (int i = 0; i < 256; i++) set.Add(new object()); return set.Count; }),
        ("priority_queue", Sorted),
        ("small_arrays", () => { long sum = 0; for (int i = 0; i < 512; i++) sum += ((string[])Words[..8].Clone()).Length; return sum; }),
        ("interpolation", () => { long sum = 0; for (int i = 0; i < 128; i++) sum += $"{Words[i % 27]}={i}:{i * 0.5}".Length; return sum; }),
        ("split_and_join", () => string.Join(',', string.Join(' ', Words).Split(' ')).Length),
        ("enum_names", () => { long sum = 0; for (int i = 0; i < 256; i++) sum += (int)Enum.Parse<DayOfWeek>(((DayOfWeek)(i % 7)).ToString()); return sum; }),
        ("dates", () => { long sum = 0; for (int i = 0; i < 512; i++) sum += new DateTime(2020, 1, 1).AddDays(i).Month; return sum; }),
        ("types", () => { long sum = 0; foreach (var item in Objects) sum += Describe(item.GetType()); return sum; }),
    ];
}
