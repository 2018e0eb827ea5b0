// Volatile accesses keep their marks and their order, whichever instruction makes them.
using System.Runtime.CompilerServices;
using System.Threading;

class Signal { public volatile bool IsReady; public int Value; public static volatile int Count; }

static class Snapshot
{
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    public static int Pass(Signal signal)
    {
        signal.Value = 1;
        signal.IsReady = true;
        Signal.Count = 2;
        return signal.IsReady ? signal.Value : 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    public static void OneByOne(int[] flags)
    {
        for (int i = 0; i < flags.Length; i++) Volatile.Write(ref flags[i], 1);
    }
}

class Program
{
    static void Main()
    {
        Snapshot.Pass(new Signal());
        Snapshot.OneByOne(new int[2]);
    }
}
