// Prints the milliseconds of the fastest of eight rounds of each kind of await.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Threading.Channels;
using System.Threading.Tasks;

interface IStep { Task<int> Run(int value); }

class Step(IStep next) : IStep
{
    public async Task<int> Run(int value) => next == null ? value + 100 : await next.Run(value + 1) + 1;
}

static class Awaits
{
    static async Task<int> Fibonacci(int n) => n < 2 ? n : await Fibonacci(n - 1) + await Fibonacci(n - 2);

    static async ValueTask<int> Leaf(int value)
    {
        if (value < 0) await Task.Yield();
        return value * 3;
    }

    static async Task<int> Deep(int depth, bool throws)
    {
        if (depth > 0) return await Deep(depth - 1, throws) + 1;
        await Task.Yield();
        return throws ? throw new FormatException() : 1;
    }

    static async IAsyncEnumerable<int> Numbers(int count)
    {
        for (int each = 0; each < count; each++) yield return await Leaf(each);
    }

    static async Task Time(string name, Func<Task> work)
    {
        double best = double.MaxValue;
        for (int round = 0; round < 8; round++)
        {
            var clock = Stopwatch.StartNew();
            await work();
            best = Math.Min(best, clock.Elapsed.TotalMilliseconds);
        }
        Console.WriteLine($"{name}: {best:F1}");
    }

    static async Task Main()
    {
        IStep chain = null;
        for (int each = 0; each < 5; each++) chain = new Step(chain);

        await Time("recursion", () => Fibonacci(32));
        await Time("loop", async () => { for (int turn = 0; turn < 20_000_000; turn++) await Leaf(turn); });
        await Time("yield", async () => { for (int turn = 0; turn < 500_000; turn++) await Task.Yield(); });
        await Time("deep", async () => { for (int turn = 0; turn < 50_000; turn++) await Deep(20, false); });
        await Time("interface", async () => { for (int turn = 0; turn < 1_000_000; turn++) await chain.Run(turn); });
        await Time("throws", async () =>
        {
            for (int turn = 0; turn < 3000; turn++)
            {
                try { await Deep(5, true); }
                catch (FormatException) { }
            }
        });
        await Time("stream", async () => { await foreach (int each in Numbers(3_000_000)) { } });
        await Time("channel", async () =>
        {
            var channel = Channel.CreateBounded<int>(8);
            var writer = Task.Run(async () =>
            {
                for (int turn = 0; turn < 400_000; turn++) await channel.Writer.WriteAsync(turn);
                channel.Writer.Complete();
            });
            await foreach (int each in channel.Reader.ReadAllAsync()) { }
            await writer;
        });
    }
}
