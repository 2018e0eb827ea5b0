// A thread that is spinning, or is waiting inside a call from C, does not keep what it has finished with.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

unsafe class Program
{
    static volatile bool isBusy, isOver;
    static WeakReference weak;
    static byte[] data;
    static long total;

    [DllImport("libc")]
    static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Make() => weak = new WeakReference(data = new byte[1000]);

    [MethodImpl(MethodImplOptions.AggressiveOptimization | MethodImplOptions.NoInlining)]
    static void Work(bool sleeps)
    {
        byte[] own = data;
        data = null;
        long a = 1, b = 2, c = 3;
        for (int i = 0; i < own.Length; i++) (a, b, c) = (b + own[i], c ^ a, a + i);
        total = a + b + c;
        isBusy = true;
        if (sleeps)
            while (!isOver) Thread.Sleep(20);
        else
            while (!isOver) { }
    }

    [UnmanagedCallersOnly]
    static int Compare(int* sleeps, int* other)
    {
        Work(*sleeps != 0);
        return 0;
    }

    static bool Survives(Action work)
    {
        (isBusy, isOver) = (false, false);
        Make();
        var thread = new Thread(() => work());
        thread.Start();
        while (!isBusy) Thread.Sleep(1);
        for (int i = 0; i < 10 && weak.IsAlive; i++)
        {
            Thread.Sleep(10);
            GC.Collect();
        }
        bool survives = weak.IsAlive;
        isOver = true;
        thread.Join();
        return survives;
    }

    static void InCallback(int sleeps)
    {
        int* items = stackalloc int[] { sleeps, sleeps };
        qsort(items, 2, 4, &Compare);
    }

    static void Main()
    {
        // The last rounds run compiled code.
        for (int round = 0; round < 600; round++)
        {
            isOver = true;
            Make();
            Work(round % 2 == 0);
        }
        Thread.Sleep(200);
        Console.WriteLine($"spinning: {Survives(() => Work(false))}");
        Console.WriteLine($"spinning in a callback: {Survives(() => InCallback(0))}");
        Console.WriteLine($"sleeping in a callback: {Survives(() => InCallback(1))}");
    }
}
