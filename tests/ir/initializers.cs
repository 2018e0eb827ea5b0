// Code compiled before a type is initialized checks for that once; code compiled after it does not.
using System.Runtime.CompilerServices;

static class Counter { public static int Value; static Counter() => Value = 5; }

static class Snapshot
{
    [MethodImpl(MethodImplOptions.NoInlining)] public static int Before() => Counter.Value + Counter.Value;
    [MethodImpl(MethodImplOptions.NoInlining)] public static int After() => Counter.Value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Handlers(int[] values)
    {
        try { return values[0]; }
        catch (System.IndexOutOfRangeException) { return -1; }
        finally { Counter.Value++; }
    }
}

class Program
{
    static void Main()
    {
        Snapshot.Before();
        Snapshot.After();
        Snapshot.Handlers(new int[1]);
    }
}
