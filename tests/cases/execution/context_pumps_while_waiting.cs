// A context that makes waits itself can run other work in them, which may wait in its turn.
// Unlike .NET 11: its `Join` does not let the context wait.
using System;
using System.Collections.Concurrent;
using System.Threading;

class Pumping : SynchronizationContext
{
    readonly ConcurrentQueue<Action> queue = new();
    public int Waits;
    public bool Throws;

    public Pumping() => SetWaitNotificationRequired();

    public void Send(Action work)
    {
        var done = new ManualResetEvent(false);
        queue.Enqueue(() => { work(); done.Set(); });
        done.WaitOne();
    }

    public override int Wait(IntPtr[] handles, bool all, int timeout)
    {
        Waits++;
        if (Throws) throw new TimeoutException();
        for (int spent = 0; ; spent++)
        {
            while (queue.TryDequeue(out Action work)) work();
            int result = WaitHelper(handles, all, 1);
            if (result != WaitHandle.WaitTimeout || spent == timeout) return result;
        }
    }
}

class Program
{
    static readonly Pumping Context = new();

    static Thread Start(ThreadStart body)
    {
        var thread = new Thread(body);
        thread.Start();
        return thread;
    }

    static void Show(string what, Func<object> wait)
    {
        Context.Waits = 0;
        try { Console.WriteLine($"{what}: {wait()} {Context.Waits > 0}"); }
        catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}"); }
    }

    // These spin first, which on a busy machine may take all of their time.
    static bool UntilItBlocks(Func<bool> wait)
    {
        bool result = wait();
        for (int tries = 0; tries < 100 && Context.Waits == 0; tries++) result = wait();
        return result;
    }

    static void Main()
    {
        SynchronizationContext.SetSynchronizationContext(Context);
        object gate = new(), other = new();
        Show("sleep", () => { Thread.Sleep(1); return ""; });
        Show("join", () => Start(() => Context.Send(() => Console.Write("pumped "))).Join(-1));
        Show("no time", () => { lock (gate) return Monitor.Wait(gate, 0); });
        Show("enter", () =>
        {
            Start(() => { lock (gate) Context.Send(() => Console.Write("pumped ")); });
            while (Monitor.TryEnter(gate)) { Monitor.Exit(gate); Thread.Sleep(1); }
            lock (gate) return "entered";
        });
        Show("nested", () =>
        {
            lock (gate)
            {
                Start(() =>
                {
                    Context.Send(() => { lock (other) Console.Write(Monitor.Wait(other, 3) + " "); });
                    lock (gate) { Monitor.Pulse(gate); Context.Send(() => Console.Write("pumped ")); }
                });
                return Monitor.Wait(gate);
            }
        });
        Show("semaphore", () => UntilItBlocks(() => new SemaphoreSlim(0).Wait(20)));
        Show("slim event", () => UntilItBlocks(() => new ManualResetEventSlim().Wait(20)));
        Show("interrupt", () => { Thread.CurrentThread.Interrupt(); lock (gate) return Monitor.Wait(gate); });
        Context.Throws = true;
        Show("throws", () => { lock (gate) return Monitor.Wait(gate); });
        Show("still usable", () => { lock (gate) return Monitor.IsEntered(gate); });
        SynchronizationContext.SetSynchronizationContext(null);
    }
}
