// target: net48
// Thread.Abort ends loops and waits, waits for finally blocks, and is thrown again after each catch. Recorded on Mono.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Threading;

class Program
{
    static readonly AutoResetEvent Ready = new AutoResetEvent(false);
    static volatile bool go;
    static long turns;
    static bool passed;

    static void Run(string what, Action body, Action afterAbort = null)
    {
        Console.Write(what + ":");
        go = passed = false;
        var thread = new Thread(() => { try { body(); passed = true; } finally { Console.Write(" finally"); } });
        thread.Start();
        Ready.WaitOne();
        Thread.Sleep(50);
        thread.Abort("why");
        afterAbort?.Invoke();
        thread.Join();
        Console.WriteLine(passed ? " went on" : " ended");
    }

    static void Spin() { Ready.Set(); while (true) turns++; }

    static IEnumerable<int> Endless()
    {
        try { while (true) yield return 1; }
        finally { Console.Write(" disposed"); }
    }

    static void Main()
    {
        var gate = new object();
        Run("loop", Spin);
        Run("loop in a try block", () => { try { Ready.Set(); while (true) turns++; } catch (ThreadAbortException e) { Console.Write(" " + e.ExceptionState); } });
        Run("loop in the library", () => { Ready.Set(); while (true) Guid.NewGuid().ToString().ToUpper(); });
        Run("loop of small calls", () => { var text = new System.Text.StringBuilder(); Ready.Set(); while (true) text.Append('c').Clear(); });
        Run("query", () => { Ready.Set(); Endless().Where(number => number < 0).Count(); });
        Run("event", () => { Ready.Set(); new ManualResetEvent(false).WaitOne(); });
        Run("monitor", () => { lock (gate) { Ready.Set(); Monitor.Wait(gate); } });
        lock (gate) Run("lock", () => { Ready.Set(); lock (gate) { } });
        Run("caught twice", () =>
        {
            try
            {
                try { Spin(); } catch (Exception) { Console.Write(" inner"); }
                try { Console.Write(" not reached"); } catch (Exception) { Console.Write(" nor this"); }
            }
            catch (ThreadAbortException) { Console.Write(" outer " + Thread.CurrentThread.ThreadState); }
        });
        Run("reset", () => { try { Spin(); } catch (ThreadAbortException) { Thread.ResetAbort(); } Thread.Sleep(1); Console.Write(" " + Thread.CurrentThread.ThreadState); });
        Run("in a finally block", () =>
        {
            try { } finally { Ready.Set(); while (!go) { } Console.Write(" completed"); }
            Thread.Sleep(Timeout.Infinite);
        }, () => go = true);
        Run("through reflection", () =>
        {
            try { typeof(Program).GetMethod("Spin", BindingFlags.NonPublic | BindingFlags.Static).Invoke(null, null); }
            catch (Exception e) { Console.Write(" " + e.GetType().Name); }
        });

        try { Thread.CurrentThread.Abort(); }
        catch (ThreadAbortException e) { Console.WriteLine("itself: " + e.Message); Thread.ResetAbort(); }
        try { Thread.ResetAbort(); }
        catch (ThreadStateException) { Console.WriteLine("nothing to reset"); }

        // The pool outlives the aborts of its work.
        for (int i = 0; i < 20; i++)
        {
            ThreadPool.QueueUserWorkItem(_ => { try { Thread.CurrentThread.Abort(); } finally { Ready.Set(); } });
            Ready.WaitOne();
        }
        ThreadPool.QueueUserWorkItem(_ => { Thread.Sleep(1); Console.WriteLine("the pool works"); Ready.Set(); });
        Ready.WaitOne();
    }
}
