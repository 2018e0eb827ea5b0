// Notice of full collections, callbacks in regions without collections, and a new limit for the heap.
using System;
using System.Collections.Generic;
using System.Runtime;
using System.Threading;

Show("unregistered", () => $"{GC.WaitForFullGCApproach(1)} {GC.WaitForFullGCComplete(1)}");
GC.RegisterForFullGCNotification(90, 90);
Show("quiet", () => $"{GC.WaitForFullGCApproach(1)} {GC.WaitForFullGCComplete(1)}");
var kept = new List<byte[]>();
while (kept.Count < 5000 && GC.WaitForFullGCApproach(0) != GCNotificationStatus.Succeeded) kept.Add(new byte[100_000]);
Show("near", () => kept.Count < 5000);
kept.Clear();
GC.Collect();
Show("complete", () => GC.WaitForFullGCComplete(0));
Show("complete again", () => GC.WaitForFullGCComplete(1));
var waiter = new Thread(() => Show("cancelled", () => GC.WaitForFullGCApproach() != GCNotificationStatus.Succeeded));
waiter.Start();
GC.CancelFullGCNotification();
waiter.Join();
Show("afterwards", () => GC.WaitForFullGCApproach(1));

var called = new ManualResetEventSlim();
Show("outside a region", () => { GC.RegisterNoGCRegionCallback(1 << 20, called.Set); return "registered"; });
Show("start", () => GC.TryStartNoGCRegion(32 << 20));
Show("beyond the region", () => { GC.RegisterNoGCRegionCallback(1L << 30, called.Set); return "registered"; });
Show("inside", () => { GC.RegisterNoGCRegionCallback(8 << 20, called.Set); return "registered"; });
Show("twice", () => { GC.RegisterNoGCRegionCallback(8 << 20, called.Set); return "registered"; });
for (int i = 0; i < 2_000; i++) kept.Add(new byte[1000]);
Show("early", () => called.Wait(10));
for (int i = 0; i < 16_000; i++) kept.Add(new byte[1000]);
called.Wait();
Show("called", () => GCSettings.LatencyMode);
GC.EndNoGCRegion();
kept.Clear();

Show("unchanged limit", () => { GC.RefreshMemoryLimit(); return "refreshed"; });
Show("limit below use", () => { kept.Add(new byte[20 << 20]); return Limit(4 << 20); });
Show("lower limit", () => Limit(300 << 20));
Show("beyond it", () => new byte[400 << 20].Length);
Show("higher limit", () => Limit(600 << 20));
Show("within it", () => new byte[400 << 20].Length);

static long Limit(ulong bytes)
{
    AppContext.SetData("GCHeapHardLimit", bytes);
    GC.RefreshMemoryLimit();
    return GC.GetGCMemoryInfo().TotalAvailableMemoryBytes >> 20;
}

static void Show(string name, Func<object> probe)
{
    try { Console.WriteLine($"{name}: {probe() ?? "null"}"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.GetType().Name}"); }
}
