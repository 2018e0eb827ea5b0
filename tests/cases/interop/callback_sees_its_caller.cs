// A stack trace in a callback has the method that called C through a pointer.
using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

unsafe class Program
{
    [UnmanagedCallersOnly]
    static int Inner(int x)
    {
        GC.Collect();
        var methods = new StackTrace().GetFrames().Select(frame => frame.GetMethod());
        Console.WriteLine(string.Join(" < ", methods.Where(method => method.DeclaringType == typeof(Program)).Select(method => method.Name)));
        return x + 1;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Outer(string kept) => ((delegate* unmanaged<int, int>)&Inner)(1) + kept.Length;

    static void Main() => Console.WriteLine(Outer(new string('x', 5)));
}
