// An array that C works on in place is neither moved nor reclaimed during the call, although the caller is done with it.
using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static unsafe class Program
{
    [DllImport("libc")]
    static extern void qsort(int[] items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);

    static int[] kept;
    static object[] others;
    static bool isIntact = true;

    [UnmanagedCallersOnly]
    static int Compare(int* a, int* b)
    {
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        others = Enumerable.Range(0, 50).Select(_ => Enumerable.Repeat(-1, 6).ToArray()).ToArray();
        isIntact &= *a > 0 && *b > 0;
        return *a - *b;
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static void Main()
    {
        qsort(kept = [5, 3, 6, 1, 4, 2], 6, sizeof(int), &Compare);
        qsort([5, 3, 6, 1, 4, 2], 6, sizeof(int), &Compare);
        Console.WriteLine($"{string.Join(' ', kept)} {isIntact}");
    }
}
