using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

unsafe class Program
{
    static void Fail()
    {
        try { throw new InvalidOperationException("first"); }
        finally { Console.WriteLine("  inner finally"); }
    }

    public static void Nested()
    {
        try { Fail(); }
        finally { Console.WriteLine("  outer finally"); }
    }

    static void Replace()
    {
        try { Fail(); }
        finally { throw new FormatException("second"); }
    }

    static void Recover()
    {
        try { Replace(); }
        catch (FormatException) { Console.WriteLine("  recovered"); }
    }

    static void Leave()
    {
        try { Fail(); }
        finally { Environment.Exit(7); }
    }

    class Doomed { ~Doomed() { Nested(); } }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Drop() => new Doomed();

    [UnmanagedCallersOnly]
    static int Compare(void* a, void* b) { Nested(); return 0; }

    [DllImport("libc")]
    static extern void qsort(int* items, nint count, nint size, delegate* unmanaged<void*, void*, int> compare);

    static void Sort()
    {
        int* items = stackalloc int[2];
        try { qsort(items, 2, 4, &Compare); }
        finally { Console.WriteLine("  beyond native code"); }
    }

    static void Main(string[] args)
    {
        AppDomain.CurrentDomain.UnhandledException += (_, e) => Console.WriteLine($"  unhandled {((Exception)e.ExceptionObject).Message}");
        AppDomain.CurrentDomain.ProcessExit += (_, _) => Console.WriteLine("  process exit");
        switch (args[0])
        {
            case "main": Nested(); return;
            case "replace": Replace(); return;
            case "recover": Recover(); return;
            case "leave": Leave(); return;
            case "callback": Sort(); return;
            case "thread": new Thread(Nested).Start(); break;
            case "pool": ThreadPool.QueueUserWorkItem(_ => Nested()); break;
            case "finalizer": Drop(); GC.Collect(); break;
        }
        Thread.Sleep(Timeout.Infinite);
    }
}
