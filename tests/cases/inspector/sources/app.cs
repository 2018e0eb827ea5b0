using System;
using System.Threading.Tasks;

static class App
{
    static readonly TaskCompletionSource Never = new();

    static async Task Fetch(int key)
    {
        await Never.Task;
    }

    static async Task Order(string customer)
    {
        await Fetch(7);
    }

    static void Wait(int turns, string reason)
    {
        long doubled = 2 * turns;
        Console.WriteLine("waiting");
        Console.ReadLine();
        Console.WriteLine($"{doubled} {reason}");
    }

    static void Main()
    {
        _ = Order("ann");
        _ = Order("bob");
        Wait(21, "input");
    }
}
