// Optimized by the time that a debugger attaches.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

static class Service
{
    static volatile bool isOver;

    static long Tax(long net)
    {
        return net / 5; // inlined
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Price(long order)
    {
        long net = order * 10;
        if (net < 0) return 0;
        return net + Tax(net); // prices
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Plain(long order)
    {
        return order ^ 1; // called directly
    }

    static void Main()
    {
        new Thread(() => { Console.In.ReadLine(); isOver = true; }).Start();
        long wrong = 0;
        for (long order = 0; !isOver; order++)
        {
            if (Price(order) != order * 12 || Plain(order) == order) wrong++; // serves
            if (order == 30_000_000) Console.WriteLine("hot");
        }
        Console.WriteLine($"wrong: {wrong}; attached: {System.Diagnostics.Debugger.IsAttached}");
    }
}
