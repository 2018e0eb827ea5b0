// Monitors under contention and after inflation, interruption of each kind of wait, and named mutexes.
// Unlike .NET 11: its `Join` cannot be interrupted.
using System;
using System.Linq;
using System.Threading;

class Program
{
    static string Outcome(Action a) { try { a(); return "ok"; } catch (Exception e) { return e.GetType().Name; } }
    static Thread Start(Action a) { var t = new Thread(() => a()); t.Start(); return t; }
    static string Interrupted(Action wait)
    {
        string outcome = null;
        Thread t = Start(() => outcome = Outcome(wait));
        while ((t.ThreadState & ThreadState.WaitSleepJoin) == 0) Thread.Yield();
        t.Interrupt(); t.Join();
        return outcome;
    }

    static void Main()
    {
        object gate = new();
        for (int i = 0; i < 5000; i++) Monitor.Enter(gate);
        bool pulsed = Monitor.Wait(gate, 1);
        for (int i = 0; i < 5000; i++) Monitor.Exit(gate);
        Console.WriteLine($"deep: {pulsed} {Monitor.IsEntered(gate)} {Outcome(() => Monitor.Exit(gate))} {Outcome(() => Monitor.Pulse(new object()))}");

        // Dead objects' monitors are reused, even if they were held.
        int free = 0;
        for (int i = 0; i < 3000; i++)
        {
            object each = new();
            Monitor.Enter(each); Monitor.Wait(each, 0);
            if (i % 2 == 0) { Monitor.Exit(each); free += Monitor.IsEntered(each) ? 0 : 1; }
            if (i % 500 == 0) GC.Collect();
        }
        int turn = 0, count = 0;
        var ring = Enumerable.Range(0, 4).Select(me => Start(() =>
        {
            for (int i = 0; i < 500; i++)
            {
                lock (gate) { while (turn % 4 != me) Monitor.Wait(gate); turn++; Monitor.PulseAll(gate); }
                for (int j = 0; j < 20; j++) { while (!Monitor.TryEnter(gate, j % 2)) { } count++; Monitor.Exit(gate); }
            }
        })).ToList();
        ring.ForEach(t => t.Join());
        Console.WriteLine($"free {free} turns {turn} count {count}");

        Thread main = Thread.CurrentThread;
        lock (gate) Console.WriteLine($"enter: {Interrupted(() => Monitor.Enter(gate))}");
        Console.WriteLine($"wait: {Interrupted(() => { lock (gate) Monitor.Wait(gate); })} join: {Interrupted(main.Join)} event: {Interrupted(() => new AutoResetEvent(false).WaitOne())}");

        string name = $"Global\\test-{Guid.NewGuid():N}";
        using (var first = new Mutex(true, name, out bool created))
        using (var second = new Mutex(false, name, out bool again))
        {
            bool other = true;
            Start(() => other = second.WaitOne(10)).Join();
            first.ReleaseMutex();
            Start(() => second.WaitOne()).Join();
            Console.WriteLine($"named: {created} {again} {other} {Outcome(() => first.WaitOne())} {Outcome(first.ReleaseMutex)} {Outcome(first.ReleaseMutex)}");
        }
        Console.WriteLine($"closed: {Mutex.TryOpenExisting(name, out _)}");
    }
}
