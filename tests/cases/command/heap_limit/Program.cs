using System;
using System.Collections.Generic;

var kept = new List<byte[]>();
long limit = GC.GetGCMemoryInfo().TotalAvailableMemoryBytes;
try
{
    while (kept.Count < 5000) kept.Add(new byte[40_000]);
    Console.WriteLine("no limit");
}
catch (OutOfMemoryException)
{
    long used = kept.Count * 40_000L;
    kept.Clear();
    Console.WriteLine($"limit {limit >> 20} MB, mostly used: {used > limit / 2 && used <= limit}, goes on: {new byte[1 << 20].Length}");
}
