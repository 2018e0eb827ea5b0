// A request to compact lasts until the next blocking full collection, also one that allocation has begun.
using System;
using System.Runtime;

GCSettings.LatencyMode = GCLatencyMode.Batch;
GC.Collect();
int before = GC.CollectionCount(2);
GCSettings.LargeObjectHeapCompactionMode = GCLargeObjectHeapCompactionMode.CompactOnce;
Console.WriteLine(GCSettings.LargeObjectHeapCompactionMode);
var kept = new byte[64][];
for (int turn = 0; GC.CollectionCount(2) == before; turn++) kept[turn % kept.Length] = new byte[1 << 20];
Console.WriteLine(GCSettings.LargeObjectHeapCompactionMode);
