using System;
using System.Linq;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Threading;

class Link { public Link Next; public int Value; }

static class Program
{
    static object dying = new byte[100];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference Watch() => new(dying);

    static void Main()
    {
        var chains = new Link[1000];
        for (int i = 0; i < 3_000_000; i++) chains[i % 1000] = new Link { Next = chains[i % 1000], Value = 1 };
        WeakReference weak = Watch();
        GC.Collect();
        dying = null;
        int before = GC.CollectionCount(2);
        Console.WriteLine(GCSettings.LatencyMode);
        if (GCSettings.LatencyMode != GCLatencyMode.Batch)
        {
            GC.Collect(1);
            Console.WriteLine($"generation 1 leaves the rest alone: {GC.CollectionCount(2) == before}");
        }

        // Links change places meanwhile, and nothing is allocated.
        var dice = new Random(1);
        GC.Collect(2, GCCollectionMode.Forced, blocking: false);
        while (weak.IsAlive)
        {
            for (int i = 0; i < 1000; i++)
            {
                Link one = chains[dice.Next(1000)], other = chains[dice.Next(1000)];
                (one.Next, other.Next) = (other.Next, one.Next);
            }
            Thread.Sleep(1);
        }
        GCMemoryInfo info = default;
        SpinWait.SpinUntil(() => (info = GC.GetGCMemoryInfo()).Generation == 2 && GC.CollectionCount(2) > before);
        for (int i = 0; i < 2_000_000; i++) dying = new Link { Value = 7 };
        int sum = 0;
        foreach (Link first in chains) for (Link link = first; link != null; link = link.Next) sum += link.Value;
        Console.WriteLine($"concurrent: {info.Concurrent}, with two pauses: {info.PauseDurations[1] > TimeSpan.Zero}; {sum} links");
    }
}
