using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using System.Threading;

string[] maps = File.ReadAllLines("/proc/self/maps");
Console.WriteLine($"{Path.GetFileName(Environment.GetCommandLineArgs()[0])} {string.Join(' ', args)}");
Console.WriteLine($"on Claret: {maps.Any(line => line.Contains("claret-code"))}, writable code: {maps.Any(line => line.Contains(" rwx"))}");
AppDomain.CurrentDomain.ProcessExit += (_, _) => Environment.ExitCode++;
new Thread(() => { Thread.Sleep(100); Console.WriteLine("the last foreground thread"); }).Start();
return 4;

static class Exports
{
    [UnmanagedCallersOnly]
    static double Add(int left, double right) => left + right;

    static void Either() { }
    static void Either(int value) { }

    static string Greet(string name) => $"{AppContext.GetData("Greeting")} {name}";
}
