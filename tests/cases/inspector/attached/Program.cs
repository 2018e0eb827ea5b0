// Builds a state that the inspector's answers can be checked against, says so, and waits for a line.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

struct Point { public int X; public double Y; public string Label; }
class Account { public long Balance = -5; public string Owner = "Ada"; public Point Home = new() { X = 7, Y = 0.5 }; public static int Opened = 3; }
class Leak { }
class Gate { }
abstract class Shape { public abstract int Area(); }
class Square : Shape { public override int Area() => 4; }
class Circle : Shape { public override int Area() => 3; }

static class Program
{
    static readonly List<object> cache = [];
    static readonly Gate gate = new();
    static Account account = new();
    static Point[] points = [new() { X = 1 }, new() { X = 2, Label = "two" }];
    static Exception failure;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Measure(Shape shape) => shape is Square ? shape.Area() : shape.Area() + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Twice(int x) => 2 * x;

    static int Caller(int x) => Twice(x) + "text".Length;

    static int Spin(byte[] code, int turns)
    {
        int sum = 0;
        for (int pc = 0; turns > 0;)
            switch (code[pc++])
            {
                case 0: sum += 3; break;
                case 1: sum ^= turns; break;
                case 2: sum *= 5; break;
                default: (pc, turns) = (0, turns - 1); break;
            }
        return sum;
    }

    static void Fail() => throw new InvalidOperationException("outer", new FormatException("inner"));

    static void Main()
    {
        cache.Add(new Leak());
        Account.Opened++;
        for (int i = 0; i < 30; i++) Measure(i % 3 == 0 ? new Circle() : new Square());
        RuntimeHelpers.PrepareMethod(((Func<int, int>)Caller).Method.MethodHandle);
        int sum = Spin([0, 1, 2, 0, 3], 20_000);
        try { Fail(); } catch (Exception thrown) { failure = thrown; }
        using var done = new ManualResetEventSlim();
        ThreadPool.QueueUserWorkItem(_ => done.Set());
        done.Wait();
        lock (gate) lock (gate)
        {
            var waiter = new Thread(() => { lock (gate) Console.WriteLine("entered"); }) { Name = "Waiter" };
            waiter.Start();
            while (waiter.ThreadState != ThreadState.WaitSleepJoin) Thread.Sleep(1);
            Console.WriteLine("ready");
            Console.ReadLine();
        }
        Console.Error.WriteLine(sum + account.Owner + points.Length + failure.Message);
    }
}
