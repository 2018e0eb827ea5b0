// A thread that has finished with an object, and spins in one way or another, does not keep it alive.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

static class Program
{
    static volatile bool isDone;
    static volatile WeakReference watched;

    // It leaves the object's address all over the stack that the next calls will take.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static unsafe void Use()
    {
        byte[] array = GC.AllocateArray<byte>(100, pinned: true);
        nint* words = stackalloc nint[400];
        fixed (byte* start = array) new Span<nint>(words, 400).Fill((nint)start - 16);
        watched = new WeakReference(array);
    }

    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    static void Spin(Action spin)
    {
        Use();
        while (!isDone) spin();
    }

    static void Try(string name, Action spin)
    {
        // The first round prepares the methods.
        bool isAlive = true;
        for (int round = 0; round < 2; round++)
        {
            (isDone, watched) = (false, null);
            var thread = new Thread(() => Spin(spin));
            thread.Start();
            while (watched == null) Thread.Sleep(1);
            for (int attempt = 0; attempt < 200 && (isAlive = watched.IsAlive); attempt++) { Thread.Sleep(1); GC.Collect(); }
            isDone = true;
            thread.Join();
        }
        Console.WriteLine($"{name}: {isAlive}");
    }

    static void Main()
    {
        Try("Yield", () => Thread.Yield());
        Try("Sleep", () => Thread.Sleep(0));
        Try("SpinWait", () => Thread.SpinWait(100_000));
    }
}
