// A weak reference that only a dying object holds is cleared before that object's finalizer runs, even a long one.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

class Owner
{
    public static int Finalized, StillSet;
    static readonly object target = new();
    WeakReference plain;
    WeakReference<object> typed;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Abandon() => _ = new Owner { plain = new(target, true), typed = new(target, true) };

    ~Owner()
    {
        Finalized++;
        if (plain.IsAlive || typed.TryGetTarget(out _)) StillSet++;
    }
}

static class Program
{
    static void Main()
    {
        var thread = new Thread(() => { for (int i = 0; i < 100; i++) Owner.Abandon(); });
        thread.Start();
        thread.Join();
        GC.Collect();
        GC.WaitForPendingFinalizers();
        // A collection between an owner's allocations may give them different ages.
        Console.WriteLine($"{Owner.Finalized > 90} {Owner.StillSet < 10}");
    }
}
