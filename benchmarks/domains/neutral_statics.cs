// The cost of a static field and of a call through a proxy, before and after the code must be domain-neutral.
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;

public class Plugin : MarshalByRefObject
{
    public int Add(int left, int right) => left + right;
}

static class Program
{
    static long count;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Increment() => count++;

    static void Calls(int turns) { for (int i = 0; i < turns; i++) Increment(); }

    static void Loop(int turns) { for (int i = 0; i < turns; i++) count ^= i; }

    static void Time(string label, int turns, Action<int> work)
    {
        double best = double.MaxValue;
        for (int round = 0; round < 20; round++)
        {
            long start = Stopwatch.GetTimestamp();
            work(turns);
            best = Math.Min(best, Stopwatch.GetElapsedTime(start).TotalNanoseconds / turns);
        }
        Console.WriteLine($"{label}: {best:F2} ns");
    }

    [LoaderOptimization(LoaderOptimization.MultiDomain)]
    static void Main()
    {
        Time("one domain, a call that increments a static", 10_000_000, Calls);
        Time("one domain, a static in a loop", 10_000_000, Loop);
        AppDomain domain = AppDomain.CreateDomain("other");
        Time("neutral, a call that increments a static", 10_000_000, Calls);
        Time("neutral, a static in a loop", 10_000_000, Loop);
        var plugin = (Plugin)domain.CreateInstanceAndUnwrap(typeof(Plugin).Assembly.FullName, nameof(Plugin));
        Time("a call through a proxy", 100_000, turns => { for (int i = 0; i < turns; i++) plugin.Add(i, 1); });
    }
}
