using System;
using System.Threading;

static class Program
{
    static void Inner() => Thread.Sleep(20);
    static void Outer() => Inner();

    static void Main()
    {
        for (int i = 0; i < 10; i++) Outer();
        GC.Collect();
        Console.WriteLine(Environment.ProcessId);
    }
}
