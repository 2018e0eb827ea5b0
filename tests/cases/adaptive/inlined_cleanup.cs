// Hot methods with `finally` and `using` are inlined. Their blocks still run once, in order, whatever leaves them.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

class Program
{
    static readonly List<string> log = [];
    static readonly object gate = new();
    static bool isLogging;
    static long cleanups;

    class Shape { public virtual int Sides => 3; }
    sealed class Square : Shape { public override int Sides => 4; }
    readonly struct Scope(string name) : IDisposable { public void Dispose() => Note(name); }

    static void Note(string what) { cleanups++; if (isLogging) log.Add(what); }

    static int Inner(int[] items, int i, Shape shape) { try { return items[i] + shape.Sides; } finally { Note("inner"); } }

    static int Outer(int[] items, int i, Shape shape)
    {
        using var scope = new Scope("outer");
        if (i == 2) return -1;
        return Inner(items, i, shape);
    }

    static int Locked(int[] items, int i) { lock (gate) return items[i]; }
    static int Replacing(int[] items, int i) { try { return items[i]; } finally { if (i == 7) throw new InvalidOperationException(); } }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Catching(int[] items, int i, Shape shape)
    {
        int before = 100 * i;
        try { return before + Outer(items, i, shape) + Locked(items, i); }
        catch (IndexOutOfRangeException e) when (Filter(e)) { Note("caught"); return before; }
        finally { Note("last"); }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Passing(int[] items, int i) => 1 + Replacing(items, i) + Locked(items, i + 1);

    static bool Filter(Exception e) { Note("filter"); return true; }

    static void Show(string title, Func<int> run)
    {
        log.Clear();
        string outcome;
        try { outcome = run().ToString(); } catch (Exception e) { outcome = e.GetType().Name; }
        Console.WriteLine($"{title}: {outcome}; {string.Join(" ", log)}; locked {System.Threading.Monitor.IsEntered(gate)}");
    }

    static void Main()
    {
        int[] items = [1, 2, 3, 4];
        Shape triangle = new();
        long sum = 0;
        for (int i = 0; i < 60_000; i++) sum += Catching(items, i & 1, triangle) + Passing(items, i & 1);
        Console.WriteLine($"{sum} {cleanups}");
        isLogging = true;
        Show("out of range", () => Catching(items, 9, triangle));
        Show("null", () => Catching(items, 1, null));
        Show("another class", () => Catching(items, 1, new Square()));
        Show("early return", () => Catching(items, 2, triangle));
        Show("under the lock", () => Passing(items, 3));
        Show("replaced", () => Passing(items, 7));
    }
}
