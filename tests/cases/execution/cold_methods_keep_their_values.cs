// A method that has had few calls keeps what it has made until it returns, and no longer.
using System;
using System.Runtime.CompilerServices;
using System.Threading;

class Tracked
{
    public static int Alive;
    public Tracked() { Interlocked.Increment(ref Alive); }
    ~Tracked() { Interlocked.Decrement(ref Alive); }
    public void Touch() { }
    public void Touch(int times) { }
}

static class Program
{
    static long sink;

    static void Count(string where)
    {
        for (int i = 0; i < 2; i++) { GC.Collect(); GC.WaitForPendingFinalizers(); }
        Console.WriteLine($"{where}: {Tracked.Alive}");
    }

    static Tracked Make() => new Tracked();

    static void Make(out Tracked made) => made = new Tracked();

    static void Unread() { var unread = new Tracked(); Count("never read"); }

    static void Used() { var used = Make(); used.Touch(); used.Touch(); Count("used twice"); }

    static void UsedOnce() { var used = Make(); used.Touch(1); Count("used once"); }

    static void Filled() { Make(out var filled); Count("filled in"); }

    static void Take(Tracked argument) => Count("an argument");

    static void AcrossALoop(int turns)
    {
        var held = Make();
        for (int i = 0; i < turns; i++) { held.Touch(); sink += i; }
        Count("after a loop");
    }

    // A thread of its own leaves no stale word on the stack that counts what is left.
    static void Apart(Action work)
    {
        var thread = new Thread(() => work());
        thread.Start();
        thread.Join();
        Count("  returned");
    }

    static void Main()
    {
        Apart(Unread);
        Apart(Used);
        Apart(UsedOnce);
        Apart(Filled);
        Apart(() => Take(Make()));
        for (int call = 0; call < 3; call++) Apart(() => AcrossALoop(2000));
    }
}
