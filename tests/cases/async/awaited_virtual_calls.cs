// One awaited call reaches overrides of every kind: async or not, of a class or a struct, finished, waiting or failing.
using System;
using System.Threading;
using System.Threading.Tasks;
using System.Threading.Tasks.Sources;

interface ISource
{
    Task<int> Number(int n);
    ValueTask<string> Text<T>(T value);
    async Task Rest() { await Task.Yield(); Console.Write("default "); }
}

class Waiting : ISource
{
    public virtual async Task<int> Number(int n) { await Task.Delay(1); return n > 0 ? n : throw new FormatException("late"); }
    public async ValueTask<string> Text<T>(T value) { await Task.Yield(); return $"<{value}>"; }
}

class Derived : Waiting
{
    public override async Task<int> Number(int n) => await base.Number(n) * 10;
}

class Plain : ISource, IValueTaskSource<string>
{
    ManualResetValueTaskSourceCore<string> core;
    public Task<int> Number(int n) => n > 0 ? Task.Run(() => { Thread.Sleep(2); return -n; }) : throw new FormatException("early");
    public Task Rest() => Task.CompletedTask;

    public ValueTask<string> Text<T>(T value)
    {
        core.Reset();
        Task.Delay(2).ContinueWith(_ => core.SetResult($"[{value}]"));
        return new(this, core.Version);
    }

    public string GetResult(short token) => core.GetResult(token);
    public ValueTaskSourceStatus GetStatus(short token) => core.GetStatus(token);
    public void OnCompleted(Action<object> next, object state, short token, ValueTaskSourceOnCompletedFlags flags) => core.OnCompleted(next, state, token, flags);
}

struct Boxed(int offset) : ISource
{
    public async Task<int> Number(int n) { await Task.Yield(); return n > 0 ? n + offset : throw new OperationCanceledException("stopped"); }
    public async ValueTask<string> Text<T>(T value) => $"{value}+{offset}";
}

class Marked : SynchronizationContext
{
    public override void Post(SendOrPostCallback work, object state) => new Thread(() => { SetSynchronizationContext(this); work(state); }).Start();
}

static class Program
{
    static async Task Use(ISource source)
    {
        SynchronizationContext.SetSynchronizationContext(new Marked());
        try
        {
            await source.Rest();
            Console.Write($"{1 + await source.Number(4)} {await source.Text(2.5)} {await source.Text("x")} {SynchronizationContext.Current is Marked} ");
            await source.Number(0).ConfigureAwait(false);
        }
        catch (Exception error)
        {
            Console.WriteLine($"{error.GetType().Name} {error.StackTrace.Contains("Number")} {error.StackTrace.Contains("Use")}");
        }
    }

    static void Main()
    {
        for (int round = 0; round < 2; round++)
            foreach (ISource source in new ISource[] { new Waiting(), new Derived(), new Plain(), new Boxed(100), null })
                Use(source).Wait();
    }
}
