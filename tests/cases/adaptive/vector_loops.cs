// Loops that are peeled or vectorized, at every small length, with overlapping operands and with failing checks.
using System;
using System.Runtime.CompilerServices;

sealed class Grid
{
    public int[] Cells = new int[40];
    public int Scale = 3;
    [MethodImpl(MethodImplOptions.NoInlining)]
    public void Mix(Grid other, int count) { for (int i = 0; i < count; i++) Cells[i] = Cells[i] * Scale + other.Cells[i]; }
}

static class Program
{
    const MethodImplOptions Alone = MethodImplOptions.NoInlining;
    static ulong hash;

    [MethodImpl(Alone)] static void Axpy(double[] y, double[] x, double a, int from) { for (int i = from; i < y.Length; i++) y[i] -= a * x[i]; }
    [MethodImpl(Alone)] static void Shift(int[] a, int by, int count) { for (int i = 0; i < count; i++) a[i + by] = a[i + 5] + 1; }
    [MethodImpl(Alone)] static void Copy(Span<byte> to, Span<byte> from) { for (int i = 0; i < to.Length; i++) to[i] = (byte)(from[i] * 7 ^ i); }
    [MethodImpl(Alone)] static void Words(short[] a, short k) { for (int i = 0; i < a.Length; i++) a[i] = (short)(a[i] * k - 9); }
    [MethodImpl(Alone)] static void Halve(short[] a) { for (int i = 0; i < a.Length; i++) a[i] >>= 1; }
    [MethodImpl(Alone)] static void Roots(float[] a, int[] b) { for (int i = 0; i < a.Length; i++) a[i] = MathF.Sqrt(Math.Abs((float)b[i])) / 3 - i; }
    [MethodImpl(Alone)] static void Longs(long[] a, int by) { for (int i = 1; i < a.Length; i++) a[i] = a[i - 1] << by ^ a[i]; }
    [MethodImpl(Alone)] static long Sum(int[] a) { long sum = 5; foreach (int x in a) sum += x; return sum; }
    [MethodImpl(Alone)] static int Prefix(int[] a) { int sum = 0; for (int i = 0; i < a.Length; i++) a[i] = sum += a[i]; return sum; }

    [MethodImpl(Alone)]
    static int Bits(int[] a, int[] b, int count)
    {
        int all = -1, mixed = 0, dot = 1;
        for (int i = 0; i < count; i++) { all &= a[i] | 0x5555; mixed ^= a[i] >> 3; dot += a[i] * b[i]; }
        return all + 3 * mixed + 5 * dot;
    }

    static void Note(long value) => hash = (hash ^ (ulong)value) * 1099511628211;
    static T[] Make<T>(int length, Func<int, T> each) { var array = new T[length]; for (int i = 0; i < length; i++) array[i] = each(i * 1103515245 + length); return array; }

    static void Check<T>(string name, Func<int, T> each, Action<T[], int> work) where T : IConvertible
    {
        hash = 0;
        for (int round = 0; round < 900; round++)
        {
            T[] array = Make(round % 41, each);
            try { work(array, round / 41); }
            catch (Exception thrown) when (thrown is IndexOutOfRangeException or NullReferenceException or ArgumentException) { Note(thrown.GetType().Name.Length); }
            foreach (T element in array) Note(BitConverter.DoubleToInt64Bits(element.ToDouble(null)));
        }
        Console.WriteLine($"{name} {hash:x}");
    }

    static void Main()
    {
        Check("axpy", x => x / 7.0, (y, n) => Axpy(y, n == 20 ? null : n == 19 ? y : Make(2 * n, x => x / 3.0), 1.5, n % 5 - 1));
        Check("shift", x => x, (a, n) => Shift(a, n % 11, a.Length - n / 2));
        Check("copy", x => (byte)x, (a, n) => Copy(a.AsSpan(n), a.AsSpan(n % 3 * 8)));
        Check("words", x => (short)x, (a, n) => { Words(a, (short)(n * 999)); Halve(a); });
        Check("roots", x => 0f, (a, n) => Roots(a, Make(2 * n, x => x)));
        Check("longs", x => (long)x * x, Longs);
        Check("sums", x => x, (a, n) => { Note(Sum(a)); Note(Bits(a, Make(2 * n, x => ~x), a.Length)); Note(Prefix(a)); });
        Check("fields", x => x, (a, n) => { var grid = new Grid { Cells = a }; grid.Mix(n == 21 ? null : n % 2 == 0 ? grid : new Grid(), 2 * n); });
    }
}
