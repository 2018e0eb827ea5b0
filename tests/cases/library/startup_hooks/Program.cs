using System;
using System.Runtime.CompilerServices;

static class Program
{
    [ModuleInitializer]
    internal static void Initialize() => Console.WriteLine("module initializer");

    static void Main() => Console.WriteLine($"Main {((string)AppContext.GetData("STARTUP_HOOKS"))?.Replace(AppContext.BaseDirectory, "")}");
}
