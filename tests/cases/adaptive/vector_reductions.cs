// Loops with conditions, extremes, narrow elements and spans, whose branches go either way so that they are vectorized.
using System;
using System.Runtime.CompilerServices;

static unsafe class Program
{
    const MethodImplOptions Alone = MethodImplOptions.NoInlining;
    static ulong hash;

    [MethodImpl(Alone)] static int Above(int[] a, int k) { int n = 0; foreach (int x in a) if (x > k) n++; return n; }
    [MethodImpl(Alone)] static long SumUpTo(int[] a, int k) { long sum = 3; foreach (int x in a) { long wide = x; if (x <= k) sum += wide; } return sum; }
    [MethodImpl(Alone)] static int Odd(uint[] a, uint k) { int bits = 7; foreach (uint x in a) if (x >= k) bits ^= (int)x; return bits; }
    [MethodImpl(Alone)] static int Common(int[] a) { int bits = -2; foreach (int x in a) { int y = x | 0x7F7F_7F7F; if (x < 0) bits &= y; } return bits; }
    [MethodImpl(Alone)] static long Flags(int[] a, int k) { long n = 0; foreach (int x in a) n += x != k ? 1 : 0; return n; }
    [MethodImpl(Alone)] static int Range(int[] a, int first) { int low = first, high = first; foreach (int x in a) { low = Math.Min(x, low); high = Math.Max(high, x); } return low ^ 3 * high; }
    [MethodImpl(Alone)] static uint Range(uint[] a, uint first) { uint low = first, high = first; foreach (uint x in a) { low = Math.Min(low, x); high = Math.Max(x, high); } return low ^ 3 * high; }
    [MethodImpl(Alone)] static long Range(long[] a, long first) { long low = first; ulong high = 9; foreach (long x in a) { low = Math.Min(low, x); high = Math.Max(high, (ulong)x); } return low ^ (long)high; }
    [MethodImpl(Alone)] static int Place(int[] a) { int best = 0, at = -1; for (int i = 0; i < a.Length; i++) if (a[i] > best) { best = a[i]; at = i; } return at; }
    [MethodImpl(Alone)] static void Clamp(Span<int> a, int low, int high) { for (int i = 0; i < a.Length; i++) a[i] = Math.Min(Math.Max(a[i], low), high); }
    [MethodImpl(Alone)] static void Clamp(Span<long> a, long low) { for (int i = 0; i < a.Length; i++) a[i] = Math.Max(a[i], low); }

    [MethodImpl(Alone)]
    static int Orders(float[] a, float k)
    {
        int below = 0, notBelow = 0, notAbove = 0, atLeast = 0, other = 0;
        foreach (float x in a)
        {
            below += x < k ? 1 : 0;
            notBelow += !(x < k) ? 1 : 0;
            notAbove += !(x > k) ? 1 : 0;
            atLeast += x >= k ? 1 : 0;
            other += x != k ? 1 : 0;
        }
        return below + 64 * (notBelow + 64 * (notAbove + 64 * (atLeast + 64 * other)));
    }

    [MethodImpl(Alone)] static int Sum(ReadOnlySpan<byte> a) { int sum = 0; foreach (byte x in a) sum += x; return sum; }
    [MethodImpl(Alone)] static long Sum(sbyte[] a) { long sum = 0; foreach (sbyte x in a) sum += x; return sum; }
    [MethodImpl(Alone)] static int Dot(short[] a, byte[] b, int[] c) { int sum = 0; for (int i = 0; i < a.Length; i++) sum += a[i] * b[i] + (sbyte)c[i] + (ushort)(c[i] >> 7); return sum; }
    [MethodImpl(Alone)] static int High(string text) { int n = 0; foreach (char c in text) if (c >= 0x8000) n++; return n; }
    [MethodImpl(Alone)] static void Add(int* to, int* from, int count) { for (int i = 0; i < count; i++) to[i] += from[i]; }

    static void Note(long value) => hash = (hash ^ (ulong)value) * 1099511628211;
    static T[] Make<T>(int length, Func<int, T> each) { var array = new T[length]; for (int i = 0; i < length; i++) array[i] = each((i + length) * -1640531535); return array; }

    static void Check<T>(string name, Func<int, T> each, Action<T[], int> work) where T : IConvertible
    {
        hash = 0;
        for (int round = 0; round < 1500; round++)
        {
            T[] array = Make(round % 53, each);
            try { work(array, round / 53); }
            catch (Exception thrown) when (thrown is IndexOutOfRangeException or NullReferenceException) { Note(thrown.GetType().Name.Length); }
            foreach (T element in array) Note(element is float.NaN ? 1 : BitConverter.DoubleToInt64Bits(element.ToDouble(null)));
        }
        Console.WriteLine($"{name} {hash:x}");
    }

    static void Main()
    {
        Check("conditions", x => x >> 28, (a, n) => { Note(Above(a, n % 5 - 2)); Note(Flags(a, n % 8)); Note(Place(a)); });
        Check("masked", x => x, (a, n) => { Note(SumUpTo(a, n << 20)); Note(Common(a)); });
        Check("unsigned", x => (uint)x, (a, n) => { Note(Odd(a, 0x7FFF_FFF0u + (uint)n)); Note(Range(a, (uint)n << 27)); });
        Check("extremes", x => x, (a, n) => { Note(Range(a, n << 27)); Clamp(a, -n << 25, n << 24); });
        Check("longs", x => (long)x * 0x1_0000_0FFF, (a, n) => { Note(Range(a, (long)n << 59)); Clamp(a, n); });
        Check("floats", x => x % 7 == 0 ? float.NaN : x >> 29, (a, n) => Note(Orders(a, n == 25 ? float.NaN : n % 3 - 1)));
        Check("bytes", x => (byte)(x >> 24), (a, n) => Note(Sum(a)));
        Check("signed bytes", x => (sbyte)(x >> 24), (a, n) => Note(Sum(a)));
        Check("mixed", x => (short)(x >> 16), (a, n) => Note(Dot(a, Make(20 + n, x => (byte)(x >> 9)), Make(60, x => x))));
        Check("text", x => (ushort)(x >> 16), (a, n) => Note(High(new string(Array.ConvertAll(a, x => (char)x)))));
        Check("pointers", x => x, (a, n) => { fixed (int* p = a) Add(p, n == 27 ? null : p + n % 12, a.Length - 12); });
    }
}
