using System;
using System.Runtime.CompilerServices;

static class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Unlucky(int turns)
    {
        long sum = 0;
        for (int i = 0; i < turns; i++) sum += i % 7;
        return sum;
    }

    static void Main()
    {
        long total = 0;
        for (int call = 0; call < 1000; call++) total += Unlucky(call == 0 ? 50_000 : 10);
        Console.WriteLine(total);
    }
}
