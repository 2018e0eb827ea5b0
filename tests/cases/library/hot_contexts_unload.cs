// Methods that get hot faster than they can be compiled do not keep their load contexts alive.
using System;
using System.Linq;
using System.Runtime.Loader;

public static class Program
{
    public static string Hot(int i) => $"{i,3:X} {DateTime.UnixEpoch.AddDays(i).DayOfWeek} {(i * 1.5m).CompareTo(7)} {new Version(i, 1).Major}";

    public static int Run() => Enumerable.Range(0, 450).Sum(i => Hot(i).Length);

    static WeakReference Cycle(int _)
    {
        var context = new AssemblyLoadContext("hot", true);
        context.LoadFromAssemblyPath(typeof(Program).Assembly.Location).GetType("Program").GetMethod("Run").Invoke(null, null);
        context.Unload();
        return new WeakReference(context, true);
    }

    static void Main()
    {
        WeakReference[] contexts = [.. Enumerable.Range(0, 100).Select(Cycle)];
        for (int i = 0; i < 10; i++) { GC.Collect(); GC.WaitForPendingFinalizers(); }
        Console.WriteLine($"nearly all are gone: {contexts.Count(context => context.IsAlive) < 5}");
    }
}
