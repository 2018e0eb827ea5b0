// A loop that waits keeps its `pause`, and reads again after it.
using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics.X86;

static class Snapshot
{
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    public static void Wait(ref int flag)
    {
        while (flag == 0) X86Base.Pause();
    }
}

static class Program
{
    static void Main()
    {
        int flag = 1;
        Snapshot.Wait(ref flag);
    }
}
