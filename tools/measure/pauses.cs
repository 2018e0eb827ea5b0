// Keeps about 1 GB alive in a graph that changes, and prints the longest time that the program stood still.
using System;
using System.Diagnostics;

sealed class Entry
{
    public Entry Next, Other;
    public byte[] Payload;
    public long Stamp;
}

static class Pauses
{
    const int Chains = 1 << 17, ChainLength = 64, Replacements = 3 * Chains;

    static Entry NewChain(Random random)
    {
        Entry head = null;
        for (int index = 0; index < ChainLength; index++)
            head = new Entry { Next = head, Other = head?.Next, Payload = new byte[random.Next(16, 88)], Stamp = index };
        return head;
    }

    static void Main()
    {
        var random = new Random(1);
        var chains = new Entry[Chains];
        for (int index = 0; index < Chains; index++)
            chains[index] = NewChain(random);

        long longest = 0, last = Stopwatch.GetTimestamp();
        void Step(Action work)
        {
            work();
            long now = Stopwatch.GetTimestamp();
            (longest, last) = (Math.Max(longest, now - last), now);
        }
        // Replacing old chains leaves garbage that only a full collection finds.
        Action replace = () => chains[random.Next(Chains)] = NewChain(random);
        for (int turn = 0; turn < Replacements; turn++)
            Step(replace);
        Step(GC.Collect);

        Console.WriteLine($"{longest * 1000 / Stopwatch.Frequency} ms with {GC.GetTotalMemory(false) >> 20} MB live");
        GC.KeepAlive(chains);
    }
}
