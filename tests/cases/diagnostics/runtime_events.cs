// Each kind of the runtime's events reaches a listener in the process, with a payload that CoreLib can read.
using System;
using System.Collections.Concurrent;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

class Listener : EventListener
{
    public static readonly ConcurrentQueue<EventWrittenEventArgs> Events = new();

    protected override void OnEventSourceCreated(EventSource source)
    {
        if (source.Name == "Microsoft-Windows-DotNETRuntime") EnableEvents(source, EventLevel.Verbose, (EventKeywords)0x1C019);
    }

    protected override void OnEventWritten(EventWrittenEventArgs e) => Events.Enqueue(e);
}

class Ballast { public long A, B, C, D; }

static class Program
{
    static object kept;

    static void Expect(string name, string field, Func<object, bool> test)
    {
        bool Matches(EventWrittenEventArgs e) => e.EventName.StartsWith(name) && test(e.Payload[e.PayloadNames.IndexOf(field)]);
        Console.WriteLine($"{name}.{field}: {SpinWait.SpinUntil(() => Listener.Events.Any(Matches), 20_000)}");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fresh() => kept = null;

    static void Main()
    {
        Console.WriteLine(string.Join(", ", EventSource.GetSources().Select(source => source.Name).Order()));
        using var listener = new Listener();

        GC.Collect();
        Expect("GCStart", "Depth", depth => (uint)depth == 2);
        Expect("GCEnd", "Count", count => (uint)count > 0);
        Expect("GCHeapStats", "GenerationSize2", size => size is ulong);
        Expect("GCSuspendEEBegin", "Reason", reason => (uint)reason == 1);

        for (int i = 0; i < 20_000; i++) kept = new Ballast();
        Expect("GCAllocationTick", "TypeName", name => (string)name == "Ballast");

        try { throw new FormatException("no good"); } catch (FormatException) { }
        Expect("ExceptionThrown", "ExceptionType", type => (string)type == "System.FormatException");
        Expect("ExceptionThrown", "ExceptionMessage", message => (string)message == "no good");

        var gate = new object();
        var rival = new Thread(() => { lock (gate) { } });
        lock (gate)
        {
            rival.Start();
            Expect("ContentionStart", "ContentionFlags", flags => Convert.ToInt32(flags) == 0);
        }
        rival.Join();
        Expect("ContentionStop", "DurationNs", duration => (double)duration > 0);

        Assembly.Load("System.Formats.Tar");
        Expect("AssemblyLoad_", "FullyQualifiedAssemblyName", name => ((string)name).StartsWith("System.Formats.Tar,"));
        Expect("ModuleLoad", "ModuleILPath", path => ((string)path).EndsWith("System.Formats.Tar.dll"));

        RuntimeHelpers.PrepareMethod(new Action(Fresh).Method.MethodHandle);
        Expect("MethodLoadVerbose", "MethodName", name => (string)name == "Fresh");

        Task.Run(() => { }).Wait();
        Expect("ThreadPoolWorkerThreadStart", "ActiveWorkerThreadCount", count => (uint)count > 0);
    }
}
