// An async method goes on in the right context, and what it changes there does not reach its caller.
using System;
using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;

class Loop : SynchronizationContext
{
    readonly BlockingCollection<(SendOrPostCallback, object)> queue = [];

    public override void Post(SendOrPostCallback work, object state) => queue.Add((work, state));

    public void Run(Func<Task> main)
    {
        SetSynchronizationContext(this);
        main().ContinueWith(_ => queue.CompleteAdding(), TaskScheduler.Default);
        foreach (var (work, state) in queue.GetConsumingEnumerable()) work(state);
        SetSynchronizationContext(null);
    }
}

struct Hop : INotifyCompletion
{
    public Hop GetAwaiter() => this;
    public bool IsCompleted => false;
    public string GetResult() => Thread.CurrentThread.Name;
    public void OnCompleted(Action next) => new Thread(() => next()) { Name = "hopped" }.Start();
}

static class Program
{
    static readonly AsyncLocal<string> Local = new();
    static bool IsInLoop => SynchronizationContext.Current is Loop;

    static async Task Changes(bool waits, bool throws)
    {
        Local.Value = "callee";
        SynchronizationContext.SetSynchronizationContext(null);
        if (waits) await Task.Delay(20);
        if (throws) throw new FormatException(Local.Value);
    }

    static async Task<bool> Leaves()
    {
        await Task.Delay(20).ConfigureAwait(false);
        return IsInLoop;
    }

    static async Task InLoop()
    {
        Local.Value = "caller";
        foreach (var (waits, throws) in new[] { (false, false), (false, true), (true, false), (true, true) })
        {
            try { await Changes(waits, throws); }
            catch (FormatException error) { Console.Write($"{error.Message}: "); }
            Console.WriteLine($"{Local.Value} {IsInLoop}");
        }
        var started = Changes(true, false);
        Console.WriteLine($"{Local.Value} {IsInLoop}");
        await started;
        Console.WriteLine($"{await Leaves()} {IsInLoop}");

        var channel = Channel.CreateUnbounded<int>();
        _ = Task.Delay(20).ContinueWith(_ => channel.Writer.TryWrite(7), TaskScheduler.Default);
        Console.WriteLine($"{await channel.Reader.ReadAsync()} {IsInLoop}");
        await Leaves().ConfigureAwait(false);
        Console.WriteLine($"{Local.Value} {IsInLoop}");
        Console.WriteLine($"{await new Hop()} {Local.Value}");
    }

    static void Main()
    {
        new Loop().Run(InLoop);
        Console.WriteLine(Local.Value ?? "nothing");

        var scheduler = new ConcurrentExclusiveSchedulerPair().ExclusiveScheduler;
        var stays = Task.Factory.StartNew(async () => !await Leaves() && TaskScheduler.Current == scheduler, default, default, scheduler);
        Console.WriteLine(stays.Unwrap().Result);
    }
}
