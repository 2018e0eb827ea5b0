// A literal is made when its method is first compiled, so it may be younger than the object that it is stored in.
using System;
using System.Reflection;
using System.Runtime.CompilerServices;

class Holder { public string Text; }

static class Program
{
    static object sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Name(Holder holder) => holder.Text = "made late";

    static void Main()
    {
        var holder = new Holder();
        GC.Collect();
        RuntimeHelpers.PrepareMethod(typeof(Program).GetMethod("Name", BindingFlags.Static | BindingFlags.NonPublic).MethodHandle);
        Name(holder);
        for (int i = 0; i < 20_000; i++) sink = new byte[100];
        Console.WriteLine(holder.Text);
    }
}
