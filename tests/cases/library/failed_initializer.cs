// Each use of a type whose initializer failed throws with a stack trace of its own.
using System;
using System.Runtime.CompilerServices;

int seen = 0;
AppDomain.CurrentDomain.FirstChanceException += (_, e) => seen += e.Exception is TypeInitializationException ? 1 : 0;
foreach (Action use in new Action[] { Uses.First, Uses.Second, Uses.Second })
{
    seen = 0;
    try { use(); }
    catch (TypeInitializationException e)
    {
        Console.WriteLine($"First: {e.StackTrace.Split("First").Length - 1}, Second: {e.StackTrace.Split("Second").Length - 1}, reported: {seen > 0}");
    }
}

static class Uses
{
    [MethodImpl(MethodImplOptions.NoInlining)] public static void First() => Broken.Value++;
    [MethodImpl(MethodImplOptions.NoInlining)] public static void Second() => Broken.Value--;
}

static class Broken
{
    public static int Value;
    static Broken() => throw new InvalidOperationException();
}
