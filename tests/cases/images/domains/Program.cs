using System;
using System.Linq;

static class Program
{
    static int calls;
    static readonly int Offset = AppDomain.CurrentDomain.FriendlyName.Length;

    static void Work()
    {
        long total = Enumerable.Range(0, 200_000).Sum(n => (long)n % 7 + Offset);
        Console.WriteLine($"{total} {++calls}");
    }

    [LoaderOptimization(LoaderOptimization.MultiDomain)]
    static void Main()
    {
        Work();
        foreach (string name in new[] { "a", "bbb" })
        {
            AppDomain domain = AppDomain.CreateDomain(name);
            domain.DoCallBack(Work);
            AppDomain.Unload(domain);
        }
        Work();
    }
}
