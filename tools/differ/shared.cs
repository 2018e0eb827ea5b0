// What every generated program uses.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics;
using static Shared;

public struct Pair { public int A; public short B; }
public struct Mixed { public double D; public byte B; public Node N; }
public struct Large { public Pair P; public long L; public Mixed M; public float F; public ulong U; public sbyte S; }
public sealed class Node { public int V; public long W; public Pair P; public Node Next; }
public sealed class Cell<T> { public T V; }
public sealed class Fault : Exception { }

public static class Shared
{
    static readonly bool Verbose = Environment.GetEnvironmentVariable("DIFFER_VERBOSE") == "1";
    static ulong checksum;

    public static void Check(int site, long value)
    {
        checksum = (checksum ^ checksum >> 29 ^ (ulong)value) * 1099511628211 + (ulong)site;
        if (Verbose) Console.WriteLine("  " + site + " " + value);
    }

    public static bool Note(int site, long value)
    {
        Check(site, value);
        return (value & 1) == 0;
    }

    // Which NaN an operation gives is not specified.
    public static long Bits(double value) => value != value ? -1 : BitConverter.DoubleToInt64Bits(value);

    public static long Hash(in Large x) =>
        x.P.A + 3 * x.P.B + 5 * x.L + Bits(x.M.D) + 7 * x.M.B + x.M.N.V + Bits(x.F) + (long)x.U + x.S;

    public static long Kind(Exception e)
    {
        long hash = 0;
        foreach (char c in e.GetType().Name) hash = hash * 31 + c;
        return hash;
    }

    public static int Total(ReadOnlySpan<int> values)
    {
        int total = 0;
        foreach (int value in values) total += value;
        return total;
    }

    public static T[] Scattered<T>(int length, Func<int, T> each)
    {
        var values = new T[length];
        for (int k = 0; k < length; k++) values[k] = each((k + 1) * -1640531535);
        return values;
    }

    public static T Id<T>(T value) => value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static T Opaque<T>(T value) => value;

    // Small enough to be inlined with its clause.
    public static T Guarded<T>(T value, ref int count, int divisor)
    {
        try { count += 2 / divisor; return value; }
        finally { count--; }
    }

    public static void Swap<T>(ref T a, ref T b) => (a, b) = (b, a);

    public static void Run(string[] wanted, int seed, Action program)
    {
        if (wanted.Length > 0 && Array.IndexOf(wanted, seed.ToString()) < 0) return;
        checksum = 0;
        program();
        Console.WriteLine(seed + " " + checksum);
    }
}
