// Optimized code takes magnitudes without a branch, and bounds a vector by a constant with one instruction where it can.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics;

class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Distance(byte[] a, byte[] b)
    {
        long sum = 0;
        for (int i = 0; i < a.Length; i++) sum += Math.Abs(a[i] - b[i]);
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Magnitudes(int small, long large)
    {
        try { return $"{Math.Abs(small)} {Math.Abs(large)} {Math.Abs((nint)large)}"; }
        catch (OverflowException e) { return e.Message; }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Vector128<float>[] Bounded(Vector128<float> x) =>
    [
        Vector128.Min(x, Vector128.Create(2f)), Vector128.Max(Vector128.Create(-2f), x),
        Vector128.Min(x, Vector128.Create(0f)), Vector128.Max(x, Vector128.Create(0f)),
        Vector128.Min(x, Vector128.Create(-0f)), Vector128.Max(x, Vector128.Create(-0f)),
        Vector128.Max(x, Vector128.Create(float.NaN)),
    ];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Vector256<double> Clamp(Vector256<double> x)
    {
        x = Vector256.Max(x, Vector256.Create(-1.5));
        x = Vector256.Min(x, Vector256.Create(1.5));
        return x;
    }

    static void Main()
    {
        var random = new Random(3);
        byte[] a = new byte[1001], b = new byte[1001];
        random.NextBytes(a);
        random.NextBytes(b);
        var (narrow, wide) = (Vector128.Create(float.NaN, -0f, 0f, 7f), Vector256.Create(double.NaN, -0.0, -9, 9));
        for (int turn = 0; turn <= 20_000; turn++)
        {
            var results = (Distance(a, b), Magnitudes(-turn, -1L << 40), Bounded(narrow), Clamp(wide));
            if (turn % 20_000 != 0) continue;
            Console.WriteLine($"{results.Item1}, {results.Item2}, {results.Item4}, {wide}");
            Console.WriteLine(string.Join(' ', results.Item3));
        }
        Console.WriteLine(Magnitudes(int.MinValue, 1));
        Console.WriteLine(Magnitudes(int.MinValue + 1, long.MinValue));
    }
}
