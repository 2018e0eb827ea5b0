// A thread's first callback at each depth takes a longer way than its later ones, so everything here is done many times.
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.InteropServices;
using System.Threading;

unsafe class Program
{
    struct Longs { public long A, B; }
    struct Ints { public int A, B; }
    struct Doubles { public double A, B; }
    struct Mixed { public double A; public long B; }
    delegate double Scaled(int a, double x, long b, float y, int c, int d, int e);
    delegate long Six(long a, long b, long c, long d, long e, long f);
    delegate int Text(string text, bool flag);

    [UnmanagedCallersOnly] static long Integers(int a, long b, int c, long d, int e, long f) => a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f;
    [UnmanagedCallersOnly] static float Floats(float a, double b, float c, double d, float e, double f, float g, double h) => (float)(a - b + c * d + e - f + g * h);
    [UnmanagedCallersOnly] static sbyte Narrow(int a) => (sbyte)a;
    [UnmanagedCallersOnly] static int Widen(sbyte a, ushort b) => a + b;
    [UnmanagedCallersOnly] static Longs SwapLongs(Longs pair) => new() { A = pair.B, B = pair.A };
    [UnmanagedCallersOnly] static Ints SwapInts(Ints pair) => new() { A = pair.B, B = pair.A };
    [UnmanagedCallersOnly] static Doubles SwapDoubles(Doubles pair) => new() { A = pair.B, B = pair.A };
    [UnmanagedCallersOnly] static Mixed SwapMixed(Mixed pair) => new() { A = pair.B, B = (long)pair.A };

    static int Descend(int depth, int inspect) => ((delegate* unmanaged<int, int, int>)&Nest)(depth, inspect);

    [UnmanagedCallersOnly]
    static int Nest(int depth, int inspect)
    {
        string kept = new('k', depth);
        if (depth > 0) return Descend(depth - 1, inspect) + kept.Count(c => c == 'k');
        if (inspect == 0) return 0;
        GC.Collect(0);
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { }
        return 1000 * new StackTrace().GetFrames().Count(frame => frame.GetMethod()?.Name == nameof(Nest));
    }

    static string Rounds()
    {
        int scale = 3;
        Scaled scaled = (a, x, b, y, c, d, e) => scale * (a + x) - b * y + c + 2 * d + 3 * e;
        Six six = (a, b, c, d, e, f) => scale + a - b + c - d + e - 10 * f;
        Text text = (text, flag) => flag ? text.Length : scale;
        var callScaled = (delegate* unmanaged<int, double, long, float, int, int, int, double>)Marshal.GetFunctionPointerForDelegate(scaled);
        var callSix = (delegate* unmanaged<long, long, long, long, long, long, long>)Marshal.GetFunctionPointerForDelegate(six);
        var callText = (delegate* unmanaged<byte*, int, int>)Marshal.GetFunctionPointerForDelegate(text);
        var sums = new double[12];
        for (int i = 0; i < 5000; i++)
        {
            sums[0] += ((delegate* unmanaged<int, long, int, long, int, long, long>)&Integers)(-i, 2, 3, i, 5, 6);
            sums[1] += ((delegate* unmanaged<float, double, float, double, float, double, float, double, float>)&Floats)(i, 2, 3, 4, 5, 6, 7, 0.5);
            sums[2] += ((delegate* unmanaged<int, sbyte>)&Narrow)(i);
            // C may leave anything above a small integer.
            sums[3] += ((delegate* unmanaged<int, int, int>)(delegate* unmanaged<sbyte, ushort, int>)&Widen)(i * 77, i * 99);
            Longs longs = ((delegate* unmanaged<Longs, Longs>)&SwapLongs)(new() { A = i, B = 1 });
            Ints ints = ((delegate* unmanaged<Ints, Ints>)&SwapInts)(new() { A = i, B = 2 });
            Doubles doubles = ((delegate* unmanaged<Doubles, Doubles>)&SwapDoubles)(new() { A = i, B = 3 });
            Mixed mixed = ((delegate* unmanaged<Mixed, Mixed>)&SwapMixed)(new() { A = i, B = 4 });
            sums[4] += longs.A - longs.B;
            sums[5] += ints.A - ints.B;
            sums[6] += doubles.A - doubles.B;
            sums[7] += mixed.A - mixed.B;
            sums[8] += callScaled(i, 0.5, 2, 1.5f, 3, 4, 5);
            sums[9] += callSix(i, 2, 3, 4, 5, 6);
            fixed (byte* hello = "hello"u8) sums[10] += callText(hello, i & 1);
            sums[11] += Descend(i % 5, i % 333 == 0 ? 1 : 0);
        }
        GC.KeepAlive((scaled, six, text));
        return string.Join(' ', sums);
    }

    static void Main()
    {
        Console.WriteLine(Rounds());
        var worker = new Thread(() => Console.WriteLine(Rounds()));
        worker.Start();
        while (!worker.Join(1)) GC.Collect(0);
    }
}
