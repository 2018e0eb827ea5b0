// target: net48
// Every way to a proxy's field reaches its object, also once the code is hot. Its address is refused. Recorded on Mono.
using System;
using System.Reflection;
using System.Threading;

[Serializable] public struct Point { public int X; public string Name; }

public class Node : MarshalByRefObject
{
    public int Count;
    public Point Place;
    public Node Next;
    string secret = "kept";

    public override string ToString() { return Count + " " + Place.X + " " + Place.Name + " " + secret; }
    public void CountNext() { Next.Count++; }
    public static void Hide(Node node, string text) { node.secret = text; }
    public void CountAll() { for (Node node = this; node != null; node = node.Next) node.Count++; }
    public void Increment(Node other) { Interlocked.Increment(ref other.Count); }
}

public class Leaf : Node
{
    public void Place2(Node other) { other.Place = new Point { X = 2, Name = "two" }; }
}

class Program
{
    static void Show(string what, Action call)
    {
        try { call(); Console.WriteLine(what + ": done"); }
        catch (InvalidOperationException) { Console.WriteLine(what + ": refused"); }
    }

    static void Main()
    {
        var far = (Node)AppDomain.CreateDomain("far").CreateInstanceAndUnwrap(typeof(Node).Assembly.FullName, "Node");
        Node near = new Node(), local = new Node();
        for (int i = 0; i < 200000; i++)
        {
            near.Next = i % 1000 == 999 ? far : local;
            near.CountNext();
            near.CountAll();
        }
        Node.Hide(far, "hidden");
        new Leaf().Place2(far);
        Console.WriteLine("{0}; {1}; {2}", far, far.Place.X, local.Count);

        FieldInfo secret = typeof(Node).GetField("secret", BindingFlags.NonPublic | BindingFlags.Instance), place = typeof(Node).GetField("Place");
        for (int i = 0; i < 5; i++)
        {
            secret.SetValue(far, secret.GetValue(far) + "!");
            place.SetValue(far, new Point { X = ((Point)place.GetValue(far)).X + 1, Name = "set" });
        }
        Console.WriteLine(far);

        Show("part of a struct", () => far.Place.X = 9);
        Show("by reference", () => near.Increment(far));
        Show("by reference, near", () => far.Increment(far));
        Console.WriteLine(far);
    }
}
