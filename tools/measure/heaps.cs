// Keeps about so many gigabytes alive in a heap of some shape, and replaces parts of it.
// Prints the longest step and the time of all, in seconds.
using System;
using System.Collections.Generic;
using System.Diagnostics;

double scale = double.Parse(args[1]);
var dice = new Random(11);
(int steps, Action step) = args[0] switch
{
    "baskets" => (1_500_000, Baskets((int)(1_150_000 * scale))),
    "trees" => (80_000, Slots((int)(30_000 * scale), () => Tree.Make(9))),
    "array" => (20_000_000, Slots((int)(18_000_000 * scale), () => new long[3])),
    "list" => (20_000_000, List((int)(7_500_000 * scale))),
    _ => throw new ArgumentException(args[0]),
};
long began = Stopwatch.GetTimestamp(), last = began, longest = 0;
// Reading the clock would be much of a short step.
int stride = 1 + steps / 2_000_000;
for (int done = 0; done < steps; done += stride)
{
    for (int i = 0; i < stride; i++) step();
    long now = Stopwatch.GetTimestamp();
    (longest, last) = (Math.Max(longest, now - last), now);
}
Console.WriteLine($"{(double)longest / Stopwatch.Frequency:F6} {Stopwatch.GetElapsedTime(began).TotalSeconds:F6}");

Action Slots(int count, Func<object> make)
{
    var slots = new object[count];
    for (int i = 0; i < count; i++) slots[i] = make();
    return () => slots[dice.Next(count)] = make();
}

Action List(int count)
{
    var list = new LinkedList<byte[]>();
    for (int i = 0; i < count; i++) list.AddLast(new byte[64]);
    return () =>
    {
        list.RemoveFirst();
        list.AddLast(new byte[64]);
    };
}

Action Baskets(int count)
{
    Line NewLine() => new($"product-{dice.Next(100_000)}", dice.Next(1, 9));
    Basket NewBasket(int id) => new($"customer-{id}", new byte[dice.Next(100, 700)], [NewLine(), NewLine(), NewLine()]);
    var baskets = new Dictionary<int, Basket>(count);
    for (int id = 0; id < count; id++) baskets[id] = NewBasket(id);
    return () =>
    {
        foreach (Line line in baskets[dice.Next(count)].Lines) GC.KeepAlive($"{line.Product} x {line.Count}");
        baskets[dice.Next(count)].Lines.Add(NewLine());
        for (int i = 0; i < 2; i++)
        {
            int id = dice.Next(count);
            baskets[id] = NewBasket(id);
        }
    };
}

record Line(string Product, int Count);
record Basket(string Owner, byte[] Token, List<Line> Lines);

record Tree(Tree Left, Tree Right)
{
    public static Tree Make(int depth) => depth == 0 ? new(null, null) : new(Make(depth - 1), Make(depth - 1));
}
