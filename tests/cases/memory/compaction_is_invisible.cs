// A compacting collection moves objects. What is pinned stays, and all else keeps its identity.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Item
{
    public static Item Shared;
    [ThreadStatic] public static Item OfThread;
    public static int Finalized;
    public int Number;
    public byte[] Data = new byte[40];
    ~Item() => Interlocked.Increment(ref Finalized);
}

static unsafe class Program
{
    const int Count = 200_000, Step = 50;

    static nint AddressOf(byte[] array) => (nint)Unsafe.AsPointer(ref array[0]);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Item[] Scattered()
    {
        var all = Enumerable.Range(0, Count).Select(number => new Item { Number = number }).ToArray();
        all[5 * Step].Data = GC.AllocateArray<byte>(40, pinned: true);
        GC.Collect();
        var kept = all.Where(item => item.Number % Step == 0).ToArray();
        foreach (Item item in all.Where(item => item.Number % Step != 0)) GC.SuppressFinalize(item);
        Array.Clear(all);
        return kept;
    }

    static void Main()
    {
        Item[] items = Scattered();
        var (hashes, addresses) = (items.Select(RuntimeHelpers.GetHashCode).ToArray(), items.Select(item => AddressOf(item.Data)).ToArray());
        var (table, weak) = (new ConditionalWeakTable<Item, Item>(), items.Select(item => new WeakReference(item)).ToArray());
        for (int i = 1; i < items.Length; i++) table.Add(items[i], items[i - 1]);
        (Item.Shared, Item.OfThread) = (items[1000], items[2000]);
        var handle = GCHandle.Alloc(items[3000].Data, GCHandleType.Pinned);
        Monitor.Enter(items[3500]);

        GCSettings.LargeObjectHeapCompactionMode = GCLargeObjectHeapCompactionMode.CompactOnce;
        fixed (byte* held = items[500].Data)
        {
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
            Console.WriteLine($"fixed stays: {(nint)held == AddressOf(items[500].Data)}");
        }
        GCMemoryInfo info = GC.GetGCMemoryInfo(GCKind.FullBlocking);
        Console.WriteLine($"compacted: {info.Compacted}, concurrent: {info.Concurrent}, then {GCSettings.LargeObjectHeapCompactionMode}");
        Console.WriteLine($"most have moved: {items.Where((item, i) => AddressOf(item.Data) != addresses[i]).Count() > items.Length / 2}");
        Console.WriteLine($"pinned ones stay: {AddressOf(items[3000].Data) == addresses[3000]} {AddressOf(items[5].Data) == addresses[5]}");
        Console.WriteLine($"hashes: {items.Select(RuntimeHelpers.GetHashCode).SequenceEqual(hashes)}");
        Console.WriteLine($"weak references: {weak.Select(reference => reference.Target).SequenceEqual(items)}");
        Console.WriteLine($"dependents: {items.Skip(1).All(item => table.TryGetValue(item, out Item before) && before.Number == item.Number - Step)}");
        Console.WriteLine($"statics: {Item.Shared == items[1000]} {Item.OfThread == items[2000]}; lock: {Monitor.IsEntered(items[3500])}");
        GC.WaitForPendingFinalizers();
        Console.WriteLine($"finalized: {Item.Finalized}");
        handle.Free();
        GC.KeepAlive(items);
    }
}
