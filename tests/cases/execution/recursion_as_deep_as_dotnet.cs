// Recursions that take most of the stack that dotnet has for them.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

class Node
{
    public Node Child;
    IEnumerable<Node> Children => Child == null ? [] : [Child];
    public int Count() => 1 + Children.Select(child => child.Count()).Sum();
    public IEnumerable<Node> All() { yield return this; if (Child != null) foreach (var node in Child.All()) yield return node; }
}

static class Program
{
    static int Depth(int levels) => levels == 0 ? 0 : 1 + Depth(levels - 1);

    static int Guarded(int levels)
    {
        try { return levels == 0 ? 0 : 1 + Guarded(levels - 1); }
        finally { levels = 0; }
    }

    static Node Line(int length)
    {
        Node top = null;
        for (int i = 0; i < length; i++) top = new Node { Child = top };
        return top;
    }

    static void On(int stack, Func<int> work)
    {
        var thread = new Thread(() => Console.WriteLine(work()), stack);
        thread.Start();
        thread.Join();
    }

    static void Main()
    {
        On(1 << 20, Line(2000).Count);
        On(256 << 10, () => Line(600).All().Count());
        On(256 << 10, () => Guarded(3000));
        Console.WriteLine(Depth(150_000));
        Console.WriteLine(Task.Run(() => Depth(25_000)).Result);
    }
}
