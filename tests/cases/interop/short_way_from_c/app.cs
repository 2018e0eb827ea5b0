using System;
using System.Runtime;
using System.Runtime.InteropServices;
using System.Threading;

#pragma warning disable SYSLIB0046

unsafe class Program
{
    delegate nint Locator(int ignored);

    [UnmanagedCallersOnly] static nint Locate(int ignored) => (nint)(&ignored);
    [UnmanagedCallersOnly] static nint LocateWithFloat(double ignored) => (nint)(&ignored);
    [UnmanagedCallersOnly] static nint LocateWithByte(byte ignored) => (nint)(&ignored);

    static nint Depth(nint function)
    {
        nint here = 0;
        return (nint)(&here) - ((delegate* unmanaged<int, double, nint>)function)(0, 0);
    }

    // A thread's first callback always goes through Rust, whose frames show in the depth of the stack.
    static void Compare(string name, nint function)
    {
        var thread = new Thread(() => Console.WriteLine($"{name} is shallower when called again: {Depth(function) - Depth(function) > 200}"));
        thread.Start();
        thread.Join();
    }

    [UnmanagedCallersOnly]
    static int Nested()
    {
        nint function = (nint)(delegate* unmanaged<int, nint>)&Locate;
        return Depth(function) - Depth(function) > 200 ? 1 : 0;
    }

    [UnmanagedCallersOnly]
    static int Fail(int really)
    {
        try { return really == 0 ? 1 : throw new FormatException("late"); }
        finally { Console.WriteLine($"finally {really}"); }
    }

    static readonly CancellationTokenSource Abort = new();

    [UnmanagedCallersOnly]
    static int Spin(int really)
    {
        if (really != 0) Abort.CancelAfter(10);
        while (really != 0) Thread.Sleep(1);
        return 7;
    }

    static void Main()
    {
        Locator locator = ignored => (nint)(&ignored);
        Compare("a method", (nint)(delegate* unmanaged<int, nint>)&Locate);
        Compare("one with a float", (nint)(delegate* unmanaged<double, nint>)&LocateWithFloat);
        Compare("one with a byte", (nint)(delegate* unmanaged<byte, nint>)&LocateWithByte);
        Compare("a delegate", Marshal.GetFunctionPointerForDelegate(locator));
        Console.WriteLine($"so is a nested one: {((delegate* unmanaged<int>)&Nested)() == 1}");
        GC.KeepAlive(locator);

        Console.WriteLine($"a callback gives {((delegate* unmanaged<int, int>)&Spin)(0)}");
        int result = 0;
        try { ControlledExecution.Run(() => result = ((delegate* unmanaged<int, int>)&Spin)(1), Abort.Token); }
        catch (OperationCanceledException) { }
        Console.WriteLine($"an aborted one gives {result}");

        AppDomain.CurrentDomain.UnhandledException += (_, e) => Console.WriteLine($"unhandled {((Exception)e.ExceptionObject).Message}");
        try { for (int i = 0; i < 2; i++) ((delegate* unmanaged<int, int>)&Fail)(i); }
        catch (FormatException) { Console.WriteLine("caught beyond native code"); }
    }
}
