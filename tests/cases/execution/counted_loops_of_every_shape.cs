// Counted loops give the right results across many strips and at the ends of their types, and each lets a collection in.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

static class Program
{
    static volatile bool started, released;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Below(int from, int to) { long sum = 0; for (int i = from; i < to; i++) { sum = sum * 3 + i; if (released) return -1; } return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long UpTo(int from, int to) { long sum = 0; for (int i = from; i <= to; i += 3) { sum = sum * 3 + i; if (released) return -1; } return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long DownTo(int from, int to) { long sum = 0; for (int i = from; i >= to; i--) { sum = sum * 3 + i; if (released) return -1; } return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Until(int from, int to) { long sum = 0; for (int i = from; i != to; i++) { sum = sum * 3 + i; if (released) return -1; } return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long DownUntil(long from, long to) { long sum = 0; for (long i = from; i != to; i--) { sum = sum * 3 + i; if (released) return -1; } return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Unsigned(uint from, uint to) { long sum = 0; for (uint i = from; i <= to; i += 2) { sum = sum * 3 + i; if (released) return -1; } return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Above(ulong from, ulong to) { long sum = 0; for (ulong i = from; i > to; i--) { sum = sum * 3 + (long)i; if (released) return -1; } return sum; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Total(int[] items, int count) { int sum = 0; for (int i = 0; i < count; i++) sum += items[i]; return sum; }

    static void Interrupt(string name, Func<long> endless)
    {
        long result = 0;
        started = released = false;
        var thread = new Thread(() => { started = true; result = endless(); });
        thread.Start();
        while (!started) Thread.Yield();
        Thread.Sleep(30);
        GC.Collect();
        released = true;
        thread.Join();
        Console.WriteLine($"{name} let a collection in: {result == -1}");
    }

    static void Main()
    {
        var items = new int[70_000];
        for (int i = 0; i < items.Length; i++) items[i] = i * i;
        long digest = 0;
        for (int round = 0; round < 3; round++)
        {
            foreach (int n in new[] { 0, 1, 2, 4095, 4096, 4097, 4098, 8192, 8193, 12287, 12288, 12291, 16385, 65537 })
            {
                long[] sums =
                [
                    Below(0, n), Below(int.MaxValue - n, int.MaxValue), Below(int.MinValue, int.MinValue + n),
                    UpTo(0, n), UpTo(int.MaxValue - 3 - n, int.MaxValue - 3), DownTo(n, 0), DownTo(int.MinValue + 1 + n, int.MinValue + 1),
                    Until(-5, n), Until(int.MaxValue - 100, unchecked(int.MaxValue + n)), DownUntil(long.MinValue + 7, unchecked(long.MinValue - n)),
                    Unsigned(0, (uint)n), Unsigned(uint.MaxValue - 2 - (uint)n, uint.MaxValue - 2), Above((ulong)n, 0), Total(items, n),
                ];
                foreach (long sum in sums) digest = digest * 31 + sum;
            }
            Console.WriteLine(digest);
        }
        Interrupt("<", () => Below(int.MinValue, int.MaxValue));
        Interrupt("<=", () => UpTo(0, int.MaxValue));
        Interrupt(">=", () => DownTo(0, int.MinValue));
        Interrupt("!=", () => DownUntil(0, 1));
        Interrupt("unsigned <=", () => Unsigned(0, uint.MaxValue));
        Interrupt("unsigned >", () => Above(ulong.MaxValue, 0));
    }
}
