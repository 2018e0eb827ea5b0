// target: net48
// Creates a domain, calls into it and unloads it. Prints the mean time of a cycle, the first included.
using System;
using System.Diagnostics;

public class Plugin : MarshalByRefObject
{
    static int calls;
    public int Add(int left, int right) => left + right + calls++;
}

static class Program
{
    static void Main(string[] args)
    {
        int cycles = args.Length > 0 ? int.Parse(args[0]) : 100, sum = 0;
        var clock = Stopwatch.StartNew();
        double first = 0;
        for (int i = 0; i < cycles; i++)
        {
            AppDomain domain = AppDomain.CreateDomain("plugin");
            sum += ((Plugin)domain.CreateInstanceAndUnwrap(typeof(Plugin).Assembly.FullName, nameof(Plugin))).Add(40, 2);
            AppDomain.Unload(domain);
            if (i == 0) first = clock.Elapsed.TotalMilliseconds;
        }
        Console.WriteLine($"sum {sum}; {clock.Elapsed.TotalMilliseconds / cycles:F3} ms a cycle; the first took {first:F1} ms");
    }
}
