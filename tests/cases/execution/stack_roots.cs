// An object that only a frame still needs survives a collection, wherever the frame has its reference or byref.
using System;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

unsafe class Program
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    // Unoptimized code would keep every variable anyway.
    const MethodImplOptions Optimized = Apart | MethodImplOptions.AggressiveOptimization;

    class Box { public long Before, Value = 7; }
    struct Large { public long A, B, C; public Box First; public long D, E, F; public Box Last; }
    ref struct Cursor { public long A, B, C, D, E, F; public ref long At; }
    [InlineArray(40)] struct Many { Box element; }

    static readonly WeakReference[] watched = new WeakReference[16];
    static int count, lost;

    static T Watch<T>(T target) { watched[count++] = new WeakReference(target); return target; }
    [MethodImpl(Optimized)] static Box Make() => Watch(new Box());
    [MethodImpl(Optimized)] static byte[] Bytes() => Watch(new byte[] { 1, 2, 3, 4, 5, 6, 7, 8 });

    [MethodImpl(Apart)]
    static bool Collect()
    {
        GC.Collect();
        for (int i = 0; i < count; i++) if (!watched[i].IsAlive) lost++;
        return true;
    }

    [MethodImpl(Optimized)]
    static long InRegistersAndHomes()
    {
        Box a = Make(), b = Make(), c = Make(), d = Make(), e = Make(), f = Make(), g = Make();
        Busy(3);
        return a.Value + b.Value + c.Value + d.Value + e.Value + f.Value + g.Value;
    }

    // Its callers' registers are then in its frames.
    [MethodImpl(Optimized)]
    static long Busy(long depth)
    {
        if (depth == 0) return Collect() ? 1 : 0;
        long a = depth * 3, b = depth * 5, c = depth * 7;
        return (Busy(depth - 1) * a + b) * c + depth;
    }

    [MethodImpl(Optimized)]
    static long ByByref() { ref long value = ref Make().Value; Collect(); return value; }

    [MethodImpl(Optimized)]
    static long PastTheEnd()
    {
        ref byte end = ref Unsafe.Add(ref MemoryMarshal.GetArrayDataReference(Bytes()), 8);
        Collect();
        return Unsafe.Subtract(ref end, 1);
    }

    [MethodImpl(Optimized)]
    static long Pinned() { fixed (byte* bytes = Bytes()) { Collect(); return bytes[2]; } }

    [MethodImpl(Optimized)]
    static long AfterItsPin()
    {
        Span<byte> span;
        fixed (byte* bytes = Bytes()) span = new Span<byte>(bytes + 1, 4);
        Collect();
        return span[3];
    }

    [MethodImpl(Optimized)]
    static Large MakeLarge() { var large = new Large { First = Make(), Last = Make() }; Collect(); return large; }
    [MethodImpl(Optimized)] static long TakeLarge(Large large) { Collect(); return large.First.Value + large.Last.Value; }
    [MethodImpl(Optimized)] static long InLargeStruct(bool either) => TakeLarge(either ? MakeLarge() : default);

    [MethodImpl(Optimized)] static long Read(ref Cursor cursor) { Collect(); return cursor.At; }
    [MethodImpl(Optimized)] static long InRefStruct() { var cursor = new Cursor { At = ref Make().Value }; return Read(ref cursor); }

    [MethodImpl(Optimized)]
    static long InInlineArray(int index) { var many = new Many(); many[index] = Make(); Collect(); return many[index].Value; }

    [MethodImpl(Optimized)]
    static long Ninth(long a, long b, long c, long d, long e, long f, long g, Box h, ref long i) { Collect(); return h.Value + i; }
    [MethodImpl(Optimized)] static long OnTheStack() => Ninth(1, 2, 3, 4, 5, 6, 7, Make(), ref Make().Value);

    [MethodImpl(Optimized)]
    static long ForAHandler(int[] none)
    {
        Box caught = Make(), filtered = Make();
        try { return none[0]; }
        catch (NullReferenceException) when (Collect() && filtered.Value == 7) { return caught.Value; }
    }

    [UnmanagedCallersOnly] static int Compare(int* a, int* b) { Collect(); return *a - *b; }
    [DllImport("libc")] static extern void qsort(int[] items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);
    [MethodImpl(Optimized)] static int[] Numbers() => Watch(new[] { 2, 1 });
    [MethodImpl(Optimized)] static long AcrossC() { Box box = Make(); qsort(Numbers(), 2, 4, &Compare); return box.Value; }

    [MethodImpl(Optimized)]
    static Func<long, long> Emit()
    {
        var method = new DynamicMethod("Twice", typeof(long), [typeof(long)]);
        var il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0); il.Emit(OpCodes.Dup); il.Emit(OpCodes.Add); il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<long, long>>();
    }

    [MethodImpl(Optimized)]
    static long OfCollectibleCode()
    {
        var twice = Emit();
        long value = 1;
        for (int i = 0; i < 4; i++) { Collect(); GC.WaitForPendingFinalizers(); value = twice(value); }
        return value;
    }

    static void Try(string name, Func<long> test)
    {
        (count, lost) = (0, 0);
        long result = test();
        Console.WriteLine($"{name}: {result}, {lost} of {count} lost");
    }

    static void Main()
    {
        Try("registers and homes", InRegistersAndHomes);
        Try("a byref", ByByref);
        Try("a byref past the end", PastTheEnd);
        Try("a pinned variable", Pinned);
        Try("a span that outlasts its pin", AfterItsPin);
        Try("a large struct", () => InLargeStruct(true));
        Try("a ref struct", InRefStruct);
        Try("an inline array", () => InInlineArray(33));
        Try("stack arguments", OnTheStack);
        Try("a handler and its filter", () => ForAHandler(null));
        Try("a call of C", AcrossC);
        Try("collectible code", OfCollectibleCode);
    }
}
