// A weak reference gives its handle back when it dies, so making millions of them takes no lasting memory.
using System;
using System.Collections.Generic;
using System.Reflection;

static int Handles(Func<object> make)
{
    var seen = new HashSet<nint>();
    for (int round = 0; round < 20; round++)
    {
        for (int i = 0; i < 500; i++)
        {
            object reference = make();
            seen.Add((nint)reference.GetType().GetField("_taggedHandle", BindingFlags.NonPublic | BindingFlags.Instance).GetValue(reference));
        }
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }
    return seen.Count;
}

Console.WriteLine($"generic reused: {Handles(() => new WeakReference<string>("target")) < 2500}");
Console.WriteLine($"plain reused: {Handles(() => new WeakReference("target", true)) < 2500}");
