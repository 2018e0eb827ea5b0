// Faults that are contained away from the caller's thread, and a thread that no unloading can stop.
// Claret's own: .NET 10 has no secondary domains, and Mono contains no fault.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading;

public class Plugin : MarshalByRefObject
{
    static readonly List<object> hoard = new();
    [DllImport("libc")] static extern nint read(int descriptor, out byte value, nint count);

    static int Recurse(int depth)
    {
        try { return Recurse(depth + 1) + depth.ToString().Length; } catch (Exception) { return 0; }
    }

    static unsafe int Sprawl(int size) { byte* block = stackalloc byte[size]; return Sprawl(size) + block[0]; }

    static void Join(ThreadStart work) { var thread = new Thread(work, 256 << 10); thread.Start(); thread.Join(); }

    public void CatchOverflow() => Recurse(0);
    public void OverflowSideStack() => Sprawl(100_000);
    public void OverflowThread() => Join(() => Recurse(0));
    public void ExhaustThread() => Join(() => { while (true) hoard.Add(new int[100]); });
    public void Churn() { for (int i = 0; i < 4000; i++) { hoard.Clear(); hoard.Add(new byte[10_000]); } }
    public void Block(int descriptor) => new Thread(() => read(descriptor, out _, 1)).Start();
}

static class Program
{
    [DllImport("libc")] static extern int pipe([Out] int[] ends);
    [DllImport("libc")] static extern int close(int descriptor);

    static string Outcome(Action action)
    {
        try { action(); return "returned"; } catch (Exception error) { return error.GetType().Name; }
    }

    static void Try(string label, Action<Plugin> use, Action<AppDomain> afterwards = null)
    {
        var domain = AppDomain.CreateDomain(label);
        domain.SetData("Claret.MaxHeapBytes", 4 << 20);
        var plugin = (Plugin)domain.CreateInstanceAndUnwrap(typeof(Plugin).Assembly.FullName, nameof(Plugin));
        Console.WriteLine($"{label}: {Outcome(() => use(plugin))}, then {Outcome(plugin.Churn)}");
        afterwards?.Invoke(domain);
        AppDomain.Unload(domain);
    }

    static void Main()
    {
        Try("overflow under a catch", plugin => plugin.CatchOverflow());
        Try("stackalloc", plugin => plugin.OverflowSideStack());
        Try("overflow on its own thread", plugin => plugin.OverflowThread());
        Try("cap on its own thread", plugin => plugin.ExhaustThread());
        var ends = new int[2];
        pipe(ends);
        Try("native", plugin => plugin.Block(ends[0]), domain =>
        {
            Thread.Sleep(500);
            Console.WriteLine("unload: " + Outcome(() => AppDomain.Unload(domain)));
            close(ends[1]);
        });
    }
}
