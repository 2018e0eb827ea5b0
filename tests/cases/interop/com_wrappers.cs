// A managed object as a COM object and back: identity, interfaces, counts, and the lifetime that the count gives it.
using System;
using System.Collections;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

class Counter { public int Value; }

class Choosy : Counter, ICustomQueryInterface
{
    public CustomQueryInterfaceResult GetInterface(ref Guid id, out nint result)
    {
        result = id == Wrappers.Id(20) ? 1234 : 0;
        if (id == Wrappers.Id(1)) return CustomQueryInterfaceResult.Failed;
        return result != 0 ? CustomQueryInterfaceResult.Handled : CustomQueryInterfaceResult.NotHandled;
    }
}

record Imported(nint Pointer);

unsafe class Wrappers : ComWrappers
{
    const int Count = 9;
    static readonly ComInterfaceEntry* Entries = MakeEntries();

    public static Guid Id(int number) => new(number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10);

    [UnmanagedCallersOnly] static int Add(ComInterfaceDispatch* self, int amount) => ComInterfaceDispatch.GetInstance<Counter>(self).Value += amount;

    static ComInterfaceEntry* MakeEntries()
    {
        var table = (nint*)NativeMemory.Alloc(4, 8);
        GetIUnknownImpl(out table[0], out table[1], out table[2]);
        table[3] = (nint)(delegate* unmanaged<ComInterfaceDispatch*, int, int>)&Add;
        var entries = (ComInterfaceEntry*)NativeMemory.Alloc(Count, (nuint)sizeof(ComInterfaceEntry));
        for (int i = 0; i < Count; i++) entries[i] = new() { IID = Id(i), Vtable = (nint)table };
        return entries;
    }

    protected override ComInterfaceEntry* ComputeVtables(object value, CreateComInterfaceFlags flags, out int count) { count = Count; return Entries; }
    protected override object CreateObject(nint pointer, CreateObjectFlags flags) => new Imported(pointer);
    protected override void ReleaseObjects(IEnumerable objects) { }
}

unsafe class Program
{
    static readonly Wrappers Wrappers = new();

    static string Add(nint unknown, int id, int amount)
    {
        int code = Marshal.QueryInterface(unknown, Wrappers.Id(id), out nint face);
        if (code != 0 || face == 1234) return $"{code:X} {face}";
        return $"{((delegate* unmanaged<nint, int, int>)(*(nint**)face)[3])(face, amount)} {Marshal.Release(face)}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static (nint, WeakReference) Export()
    {
        var counter = new Counter();
        return (Wrappers.GetOrCreateComInterfaceForObject(counter, CreateComInterfaceFlags.None), new WeakReference(counter));
    }

    static int Survivors((nint, WeakReference Weak)[] all)
    {
        for (int i = 0; i < 3; i++) { GC.Collect(i); GC.WaitForPendingFinalizers(); }
        return Array.FindAll(all, one => one.Weak.IsAlive).Length;
    }

    static void Main()
    {
        var counter = new Counter();
        nint unknown = Wrappers.GetOrCreateComInterfaceForObject(counter, CreateComInterfaceFlags.TrackerSupport);
        Console.WriteLine($"{unknown == Wrappers.GetOrCreateComInterfaceForObject(counter, CreateComInterfaceFlags.None)} {Marshal.AddRef(unknown)} {Marshal.Release(unknown)}");
        Console.WriteLine($"{Add(unknown, 0, 1)}; {Add(unknown, 8, 10)}; {Add(unknown, 9, 100)}; {counter.Value}");
        Console.WriteLine($"{ComWrappers.TryGetObject(unknown, out object same)} {same == counter} {Wrappers.GetOrCreateObjectForComInstance(unknown, CreateObjectFlags.Unwrap) == counter}");

        var other = new Wrappers();
        object imported = other.GetOrCreateObjectForComInstance(unknown, CreateObjectFlags.TrackerObject);
        Console.WriteLine($"{imported.GetType()} {imported == other.GetOrCreateObjectForComInstance(unknown, CreateObjectFlags.None)} {ComWrappers.TryGetComInstance(imported, out nint back)} {back == unknown}");
        Console.WriteLine(new WeakReference(imported).Target == imported);

        Console.WriteLine(Marshal.QueryInterface(unknown, new Guid("64bd43f8-bfee-4ec4-b7eb-2935158dae21"), out nint target));
        var tracker = *(delegate* unmanaged<nint, int>**)target;
        Console.WriteLine($"{tracker[3](target)} {tracker[3](target)} {tracker[4](target)} {tracker[5](target)} {tracker[6](target)} {tracker[4](target)}");

        nint choosy = Wrappers.GetOrCreateComInterfaceForObject(new Choosy(), CreateComInterfaceFlags.None);
        Console.WriteLine($"{Add(choosy, 0, 5)}; {Add(choosy, 1, 5)}; {Add(choosy, 20, 5)}");

        var all = new (nint Pointer, WeakReference)[100];
        for (int i = 0; i < all.Length; i++) all[i] = Export();
        Console.WriteLine($"while C holds them: {Survivors(all)}, {Add(all[50].Pointer, 3, 7)}");
        foreach (var one in all) Marshal.Release(one.Pointer);
        Console.WriteLine($"nearly all die afterwards: {Survivors(all) < 5}");
    }
}
