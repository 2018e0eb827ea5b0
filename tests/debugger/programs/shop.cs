using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Threading;
using System.Threading.Tasks;

namespace Store;

enum Size { Small, Large }

struct Point { public int X, Y; }

[DebuggerDisplay("{Name,nq} at {Price}")]
class Product(string name, decimal price)
{
    public string Name { get; set; } = name;
    public decimal Price => price;
    public Size Size = Size.Large;
    public Product Twin;
    public string this[int index] => Name.Substring(index);
    public decimal Total(int count, decimal discount = 0) => count * Price - discount;
    public string Broken => throw new InvalidOperationException("sold out");
}

class Slow
{
    public int Field = 7;
    public int Spins { get { try { for (;;) { } } catch (Exception) { return 0; } } }
}

static class Program
{
    static int visits = 3;
    static readonly object Gate = new();

    static int Twice(int number)
    { // twice opens
        int result = 2 * number; // twice
        return result; // twice returns
    } // twice closes

    [DebuggerStepThrough]
    static int Skipped(int number) => Twice(number);

    static void Steps()
    {
        int first = Twice(1); // first
        int second = Skipped(first); // second
        int[] doubled = new[] { first, second }.Select(Twice).ToArray(); // through the library
        try
        { // try opens
            Fail(); // fails
        }
        catch (FormatException) when (first == 2)
        { // catches
            Console.WriteLine(doubled.Sum());
        }
    }

    static void Fail() => throw new FormatException("no good"); // throws

    static void Values<T>(T given, ref int counter)
    {
        var tea = new Product("tea", 2.5m);
        var point = new Point { X = 1, Y = 2 };
        var list = Enumerable.Range(0, 5000).ToList();
        var stock = new Dictionary<string, int> { ["tea"] = 4, ["jam"] = 0 };
        int[,] grid = { { 1, 2 }, { 3, 4 } };
        Span<int> span = stackalloc int[] { 5, 6 };
        int? missing = null;
        string text = "a\"b\n";
        int captured = 10;
        Func<int, int> add = amount =>
        {
            return captured + amount; // in the lambda
        };
        lock (Gate)
        {
            Console.WriteLine($"{add(1)} {point.X} {tea.Name} {list[2]} {counter} {visits} {text.Length}"); // values
        }
    }

    static int TakesGate() { lock (Gate) return 1; }

    static void Loop()
    {
        for (int turn = 0; turn < 10; turn++)
        {
            visits += turn; // turn
        }
    }

    static async Task<int> Fetch(int key)
    { // fetch opens
        await Task.Delay(5); // fetch awaits
        int found = key + 1; // fetched
        return found; // fetch returns
    } // fetch closes

    static async Task Order(string customer)
    {
        int one = await Fetch(1); // first await
        int two = await Fetch(one); // second await
        await Task.Yield(); // yields
        Console.WriteLine($"{customer} {two}"); // ordered
    }

    static void Throws()
    {
        try { int.Parse("x"); } catch (FormatException) { } // parses
        Task.Run(Fail).ContinueWith(task => task.Exception).Wait();
        throw new NotSupportedException("the end"); // unhandled
    }

    static void Talks()
    {
        Debugger.Log(0, null, $"attached: {Debugger.IsAttached}\n");
        Debug.WriteLine("a note");
        Debugger.Break(); // breaks
        Console.Error.WriteLine(Environment.GetEnvironmentVariable("GREETING")); // after the break
        Environment.Exit(3);
    }

    static void Sleeps()
    {
        new Thread(() => { for (;;) visits++; }) { Name = "Counter", IsBackground = true }.Start();
        Console.WriteLine("asleep");
        Thread.Sleep(Timeout.Infinite); // sleeps
    }

    static void Main(string[] args)
    { // main opens
        int counter = 5;
        switch (args[0])
        {
            case "steps": Steps(); break;
            case "values": Values(1.5, ref counter); break;
            case "loop": Loop(); break;
            case "async": Task.WaitAll(Order("ann"), Order("bob")); break;
            case "throws": Throws(); break;
            case "talks": Talks(); break;
            case "sleeps": Sleeps(); break;
            case "loads": Assembly.LoadFrom(args[1]).GetType("Plugin").GetMethod("Run").Invoke(null, ["late"]); break;
        }
    }
}
