// Exceptions find their handlers after an await, and being suspended runs no `finally` block.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

class Resource(List<string> log) : IAsyncDisposable
{
    public async ValueTask DisposeAsync()
    {
        await Task.Yield();
        log.Add("disposed");
    }
}

static class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task<int> Fails(bool waits)
    {
        if (waits) await Task.Yield();
        throw new FormatException(waits ? "late" : "early");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static async Task<int> Passes(bool waits) => 1 + await Fails(waits);

    static async Task<string> Nested(bool waits)
    {
        var log = new List<string>();
        for (int turn = 0; turn < 2; turn++)
        {
            int step = 0;
            try
            {
                try
                {
                    do await Task.Yield(); while (++step < 3);
                    await using var resource = new Resource(log);
                    try { step += await Passes(waits); }
                    finally { log.Add($"inner {step}"); }
                }
                catch (ArgumentException) { log.Add("wrong"); }
                finally { log.Add("middle"); }
            }
            catch (FormatException error) when (step == 3)
            {
                await Task.Yield();
                log.Add(error.Message);
            }
            finally
            {
                await Task.Delay(1);
                log.Add($"outer {turn}");
            }
        }
        return string.Join(", ", log);
    }

    static async Task Cancels(CancellationToken token)
    {
        await Task.Yield();
        token.ThrowIfCancellationRequested();
    }

    static async Task Main()
    {
        foreach (bool waits in new[] { false, true })
        {
            Console.WriteLine(await Nested(waits));
            try { await Passes(waits); }
            catch (FormatException error)
            {
                var names = new StackTrace(error).ToString().Split('\n').Where(line => line.Contains("Program."));
                Console.WriteLine(string.Join(" <", names.Select(line => line.Split('(')[0].Replace("   at", ""))));
                Console.WriteLine(error.StackTrace.Contains("End of stack trace"));
            }
        }
        var cancelled = Cancels(new CancellationToken(true));
        await cancelled.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        Console.WriteLine($"{cancelled.Status} {Fails(false).Status}");

        int caught = 0;
        for (int turn = 0; turn < 3000; turn++)
        {
            try { await Passes(turn % 2 == 0); }
            catch (FormatException) { caught++; }
        }
        Console.WriteLine(caught);
    }
}
