// Stack traces give files and lines when there are portable symbols: beside the assembly, in it, or loaded with it.
using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;

public class Program
{
    static void Print(string what, StackTrace trace) => Console.WriteLine($"{what}: " + string.Join(", ",
        trace.GetFrames().Take(2).Select(f => $"{f.GetMethod().Name} {Path.GetFileName(f.GetFileName())}:{f.GetFileLineNumber()}:{f.GetFileColumnNumber()}")));

    static int Divide<T>(int by)
    {
        Print("current", new StackTrace(true));
        return 1 / by;
    }

    public static void Run()
    {
        try { Divide<string>(0); }
        catch (Exception e) { Print("thrown", new StackTrace(e, true)); }
    }

    static void Main(string[] args)
    {
        if (args.Length == 0) Run();
        else Assembly.Load(File.ReadAllBytes(args[0]), File.ReadAllBytes(args[1])).GetType("Program").GetMethod("Run").Invoke(null, null);
    }
}
