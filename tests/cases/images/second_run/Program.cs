using System;
using System.Linq;
using System.Runtime.CompilerServices;

abstract class Shape { public abstract long Area(); }
class Square(int side) : Shape { public override long Area() => side * side; }
class Line : Shape { public override long Area() => 0; }

static class Settings
{
    public static readonly int Scale = int.Parse(Environment.GetEnvironmentVariable("SCALE") ?? "1");
}

static class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Measure(Shape shape) => shape.Area() * Settings.Scale;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Shape NewLine() => new Line();

    static void Main(string[] args)
    {
        Shape[] shapes = [.. Enumerable.Range(0, 10).Select(side => new Square(side))];
        long total = 0;
        for (int turn = 0; turn < 5_000_000; turn++)
        {
            if (turn == 4_000_000 && args.Length > 0)
                shapes[9] = NewLine();
            total += Measure(shapes[turn % 10]);
        }
        try { Measure(null); }
        catch (NullReferenceException error) { Console.WriteLine($"{total} {error.TargetSite.Name}"); }
    }
}
