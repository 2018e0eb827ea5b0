// A loop's frame moves between tiers as its receivers change. None of the frames that it leaves keeps the chain alive.
// Too slow under GC stress: it allocates millions of objects.
using System;
using System.Runtime.CompilerServices;

class Link { public Link Next; public long Value; }

interface IStep { Link Extend(Link last, long value); }

class Plain : IStep { public Link Extend(Link last, long value) => last.Next = new Link { Value = value }; }

class Negated : IStep { public Link Extend(Link last, long value) => last.Next = new Link { Value = -value }; }

class Doubled : IStep { public Link Extend(Link last, long value) => last.Next = new Link { Value = 2 * value }; }

static class Program
{
    static readonly IStep[] Steps = [new Plain(), new Negated(), new Doubled()];

    static string Held() => GC.GetTotalMemory(true) < 20 << 20 ? "under 20 MB" : "over 20 MB";

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Changing()
    {
        var first = new Link { Value = 1 };
        var last = first;
        Console.WriteLine($"first {first.Value}");
        for (long i = 0; i < 3_000_000; i++) last = Steps[i < 100_000 ? 0 : i < 200_000 ? 1 : 2].Extend(last, i);
        Console.WriteLine($"{Held()}, last {last.Value}");
    }

    static void Main() => Changing();
}
