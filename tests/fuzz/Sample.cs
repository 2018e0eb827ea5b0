// What the fuzzer damages: a little of everything that metadata and IL can hold.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

[assembly: System.Reflection.AssemblyTitle("Sample")]

interface IShape<out T> { T Area { get; } int Sides() => 0; static virtual int Zero() => 0; }
enum Colour : byte { Red = 1, Green }
delegate int Handler(in Large value, ref double scale);
[StructLayout(LayoutKind.Explicit, Size = 16)] struct Overlay { [FieldOffset(0)] public long Bits; [FieldOffset(0)] public double Real; }
[InlineArray(3)] struct Triple { int first; }
record struct Pair(int Left, float Right);
struct Large : IShape<long> { public long A, B, C, D, E, F, G; public string Name; public long Area => A * B; }

abstract class Base<T> where T : struct
{
    protected static T[,] Grid = new T[2, 2];
    public abstract Base<T> Clone();
    public virtual U Convert<U>(T value) => (U)(object)value;
    public class Inner { public T? Maybe; }
}

[Obsolete("text", false)]
sealed unsafe class Derived : Base<int>, IShape<string>
{
    const string Greeting = "hello";
    [ThreadStatic] static int counter;
    volatile int flag;
    public event Action Changed;
    string IShape<string>.Area => Greeting + flag;
    static ReadOnlySpan<int> Table => [1, 2, 3, 5, 8];
    public override Derived Clone() => new() { flag = Grid[1, counter] };

    [DllImport("libc", CharSet = CharSet.Ansi)]
    static extern int strlen([MarshalAs(UnmanagedType.LPStr)] string text, Overlay overlay);

    static double Numbers(int a, long b, float c, double d, byte e, ulong f)
    {
        for (int i = 0; i < a; i++) d += checked((short)(b % (i + 1))) * -c + (f >> e ^ (uint)~a) / 3;
        return a switch { 0 => d, 1 => (long)c, 2 => b < a ? 1.5 : f, _ => Math.Sqrt(d) };
    }

    static int Handlers(object value, int[] items)
    {
        try
        {
            try { lock (items) return items[(int)value]; }
            catch (InvalidCastException e) when (e.Message.Length > counter++) { throw; }
            finally { items[0]--; }
        }
        catch (Exception) { return value is Derived { flag: > 0 } ? 1 : throw new ArgumentException(typeof(Pair).Name); }
    }

    static Large Structs(Large large, Pair pair, IShape<long> shape, Handler handler, Large[] many)
    {
        double scale = new Overlay { Bits = pair.Left }.Real;
        many[handler(large, ref scale)] = large with { Name = pair.ToString() };
        Triple triple = default;
        triple[pair.Left] = Table[shape.Sides()];
        return pair == default ? (Large)shape : many[triple[1]];
    }

    static T Generic<T>(T[] items, Func<T, bool> test) where T : IComparable<T> =>
        test(items[0]) && items[1].CompareTo(default) > 0 ? items[0] : items[^1];

    static int Pointers(string text, delegate*<int, long> call, int size)
    {
        byte* buffer = stackalloc byte[size];
        fixed (char* start = text) *(Pair*)buffer = new Pair(start[sizeof(Overlay)], call(*buffer));
        TypedReference reference = __makeref(size);
        return __refvalue(reference, int) + new Func<int>(text.GetHashCode)() + strlen(text, default);
    }
}
