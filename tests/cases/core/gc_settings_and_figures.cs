// What the collector reports, and regions without collections.
using System;
using System.Runtime;

class Program
{
    static string Outcome(Action a) { try { a(); return "ok"; } catch (Exception e) { return e.GetType().Name; } }

    static void Main()
    {
        long before = GC.GetAllocatedBytesForCurrentThread();
        var kept = GC.AllocateUninitializedArray<byte>(3 << 20, pinned: true);
        Console.WriteLine($"allocated: {GC.GetAllocatedBytesForCurrentThread() - before >= kept.Length} {GC.GetTotalAllocatedBytes(true) >= kept.Length} {GC.GetTotalMemory(true) >= kept.Length}");
        GCMemoryInfo info = GC.GetGCMemoryInfo();
        Console.WriteLine($"info: {info.Index > 0} {info.HeapSizeBytes >= kept.Length} {info.TotalAvailableMemoryBytes > info.HeapSizeBytes} {info.MemoryLoadBytes > 0} {GC.GetTotalPauseDuration() > TimeSpan.Zero}");
        Console.WriteLine($"settings: {GCSettings.IsServerGC} {GC.GetConfigurationVariables()["ServerGC"]} {GC.MaxGeneration} {GC.GetGeneration(kept)}");
        GCSettings.LatencyMode = GCLatencyMode.Batch;
        Console.WriteLine($"latency: {GCSettings.LatencyMode} outside a region {Outcome(GC.EndNoGCRegion)}");
        bool started = GC.TryStartNoGCRegion(16 << 20);
        GCLatencyMode inside = GCSettings.LatencyMode;
        GC.EndNoGCRegion();
        GC.TryStartNoGCRegion(16 << 20);
        GC.Collect();
        Console.WriteLine($"region: {started} {inside} after a collection {Outcome(GC.EndNoGCRegion)}");
    }
}
