// An object that only a finished method used dies at the next collection, however often the pattern is repeated.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

class Resource
{
    public static int Finalized;
    public string Name = "resource";
    ~Resource() => Finalized++;
}

class Owner
{
    public Resource Held = new();
    public WeakReference Watch;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public Owner() => Watch = new WeakReference(Held);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public bool Drop()
    {
        Held = null;
        Program.Collect();
        return !Watch.IsAlive;
    }
}

static class Program
{
    public static void Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference Plain() => new(new Resource());

    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference Used()
    {
        var resource = new Resource();
        var table = new Dictionary<Resource, string> { [resource] = $"{resource}" };
        Func<int> length = () => table[resource].Length + resource.Name.Length;
        return length() > 0 ? new WeakReference(resource) : null;
    }

    static bool Dies(Func<WeakReference> make)
    {
        WeakReference watch = make();
        Collect();
        return !watch.IsAlive;
    }

    static void Main()
    {
        int owned = 0, plain = 0, used = 0;
        for (int round = 0; round < 10; round++)
        {
            if (new Owner().Drop()) owned++;
            if (Dies(Plain)) plain++;
            if (Dies(Used)) used++;
        }
        Console.WriteLine($"died: {owned}, {plain}, {used}; finalized: {Resource.Finalized}");
    }
}
