// Structs live in registers, counted loops have no bounds checks, and only old objects need barriers.
using System;
using System.Runtime.CompilerServices;

record struct Point(double X, double Y)
{
    public static Point operator +(Point a, Point b) => new(a.X + b.X, a.Y + b.Y);
}

class Node { public Node Next; public int Value; }

static class Snapshot
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static Point Structs(Point a, Point b) => a + b + a;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Sum(ReadOnlySpan<int> values)
    {
        int sum = 0;
        foreach (int value in values) sum += value;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    public static void Insert(Node after, int value) => after.Next = new Node { Next = after.Next, Value = value };
}

class Program
{
    static void Main()
    {
        Snapshot.Structs(default, default);
        Snapshot.Sum(new int[2]);
        Snapshot.Insert(new Node(), 1);
    }
}
