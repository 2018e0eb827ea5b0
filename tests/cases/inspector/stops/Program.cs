using System;
using System.Diagnostics;

static class Program
{
    static void Divide(int by) => Console.WriteLine(1 / by);

    static void Main(string[] arguments)
    {
        Debugger.Break();
        Console.WriteLine($"went on with {arguments[0]}");
        Divide(arguments.Length - 1);
    }
}
