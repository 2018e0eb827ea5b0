// Unloading a small domain that has a timer and an old, open file must not trace the host's whole heap each time.
// Claret's own: dotnet has no domains, so the result is written by hand.
using System;
using System.IO;
using System.Linq;
using System.Threading;

public class Plugin : MarshalByRefObject
{
    static Timer timer;
    static FileStream file;

    public void Start()
    {
        timer = new Timer(_ => { }, null, 60_000, 60_000);
        // This fails unless the last domain's has been closed.
        file = new FileStream("held", FileMode.Create, FileAccess.Write, FileShare.None);
        GC.Collect(0);
    }
}

static class Program
{
    static void Main()
    {
        var hostData = Enumerable.Range(0, 2_000_000).Select(i => i.ToString()).ToArray();
        int before = GC.CollectionCount(2);
        for (int i = 0; i < 50; i++)
        {
            var domain = AppDomain.CreateDomain("plugin");
            ((Plugin)domain.CreateInstanceAndUnwrap(typeof(Plugin).Assembly.FullName, nameof(Plugin))).Start();
            AppDomain.Unload(domain);
        }
        Console.WriteLine($"{hostData.Length} strings; fewer than 10 full collections: {GC.CollectionCount(2) - before < 10}");
    }
}
