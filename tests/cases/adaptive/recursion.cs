// Methods that are inlined within themselves keep their frames through failed guesses, exceptions and stack traces.
using System;
using System.Diagnostics;
using System.Linq;

class Node
{
    public Node Left, Right;
    public virtual int Weight => 1;
}

class Heavy : Node { public override int Weight => 1000; }

class Broken : Node { public override int Weight => throw new InvalidOperationException(); }

static class Program
{
    static int Sum(Node node) => node == null ? 0 : Sum(node.Left) + node.Weight + Sum(node.Right);

    static int Depth(int n, bool looks) => n > 0 ? 1 + Depth(n - 1, looks) : looks ? 100 * Frames(new StackTrace(), nameof(Depth)) : 0;

    static int Frames(StackTrace trace, string name) => trace.GetFrames().Count(frame => frame.GetMethod().Name == name);

    static Node Tree(int depth, Node leftmost) => depth == 0 ? leftmost : new Node { Left = Tree(depth - 1, leftmost), Right = Tree(depth - 1, new Node()) };

    static void Main()
    {
        long total = 0;
        var plain = Tree(8, new Node());
        for (int i = 0; i < 3000; i++) total += Sum(plain) + Depth(i & 15, false);
        Console.WriteLine(total);
        for (int depth = 0; depth < 5; depth++)
        {
            Console.Write($"{Sum(Tree(depth, new Heavy()))} {Depth(depth, true)} ");
            try { Sum(Tree(depth, new Broken())); }
            catch (InvalidOperationException e) { Console.WriteLine(Frames(new StackTrace(e), nameof(Sum))); }
        }
    }
}
