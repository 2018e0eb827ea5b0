// A method with a `finally` block is inlined, and nothing is left of the clause if nothing in it can throw.
using System.Runtime.CompilerServices;

static class Snapshot
{
    static int Counted(ref int count, int x) { try { return x + 1; } finally { count++; } }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Inlined(int x)
    {
        int count = 5;
        return Counted(ref count, x) + count;
    }
}

class Program
{
    static void Main() => Snapshot.Inlined(1);
}
