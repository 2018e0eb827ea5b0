// What embedding.rs calls.
using System;
using System.Linq;
using System.Threading;

public struct Point { public float X, Y; }
public struct Wide { public long A, B, C, D, E, F, G, H; }

public class Counter(int start)
{
    int count = start;
    public virtual int Add(int amount) => count += amount;
    public override string ToString() => "counter at " + count;
}

public class Doubler() : Counter(0)
{
    public override int Add(int amount) => base.Add(2 * amount);
}

public static class Api
{
    static int calls;
    static volatile bool isSpinning;
    static Func<int, int> kept;

    public static int Count() => ++calls;
    public static string Mix(sbyte a, double b, bool c, long d, float e, ushort f, string g, int h, int i, byte j) => $"{a} {(int)b} {c} {d} {(int)e} {f} {g} {h} {i} {j}";
    public static string Maybe(string text) => text?.ToUpperInvariant();
    public static int Pick(int value) => 1;
    public static int Pick(string value) => 2;
    public static Point Flip(Point point) => new() { X = point.Y, Y = point.X };
    public static Wide Grow(Wide wide) { wide.H += wide.A; return wide; }
    public static int Sum(ReadOnlySpan<int> values) { int sum = 0; foreach (int value in values) sum += value; return sum; }
    public static void Negate(Span<double> values) { foreach (ref double value in values) value = -value; }
    public static byte[] Reverse(byte[] bytes) => Enumerable.Reverse(bytes).ToArray();
    public static string[] Split(string text) => text.Split(' ');
    public static void Collect() { GC.Collect(); GC.WaitForPendingFinalizers(); }
    public static int Length(string text) => text.Length;
    public static void Fail() => throw new InvalidOperationException("it failed");
    public static string Apply(Func<string, int, string> function) { try { return function("x", 3); } catch (Exception error) { return error.Message; } }
    public static int OnThread(Func<int, int> function) { kept = function; int result = 0; var thread = new Thread(() => result = kept(20)); thread.Start(); thread.Join(); return result; }
    public static bool IsSpinning() => isSpinning;
    public static void Spin() { try { isSpinning = true; while (true) { } } finally { isSpinning = false; } }
    public static int Recurse(int depth) => Recurse(depth + 1) + 1;
    public static int Allocate(int size) => new byte[size].Length + (kept?.GetHashCode() ?? 0) * 0;
}
