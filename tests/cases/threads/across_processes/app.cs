using System;
using System.Diagnostics;
using System.Runtime.InteropServices;
using System.Threading;

unsafe class Program
{
    [DllImport("libc")] static extern int raise(int signal);
    [DllImport("libc")] static extern int pthread_create(out nint thread, nint attributes, delegate* unmanaged<nint, nint> start, nint argument);
    [DllImport("libc")] static extern int pthread_join(nint thread, out nint result);
    static Thread foreign;
    static readonly Mutex Held = new();

    [UnmanagedCallersOnly]
    static nint Foreign(nint argument)
    {
        foreign = Thread.CurrentThread;
        Held.WaitOne();
        GC.Collect();
        return foreign.IsBackground ? argument + 1 : 0;
    }

    static string Wait(Mutex mutex, int timeout) { try { return mutex.WaitOne(timeout).ToString(); } catch (AbandonedMutexException) { return "abandoned"; } }

    static void Main(string[] args)
    {
        if (args is ["child", var inherited])
        {
            var opened = Mutex.OpenExisting(inherited);
            Console.WriteLine(Wait(opened, 20));
            Console.WriteLine(Wait(opened, -1));
            Thread.Sleep(-1);
        }
        string name = $"test-{Guid.NewGuid():N}";
        using var mutex = new Mutex(true, name);
        using var child = Process.Start(new ProcessStartInfo("sh", ["-c", $"exec $CHILD {name}"]) { RedirectStandardOutput = true });
        Console.WriteLine($"child, while it is held here: {child.StandardOutput.ReadLine()}");
        mutex.ReleaseMutex();
        Console.WriteLine($"child, after its release: {child.StandardOutput.ReadLine()} here: {Wait(mutex, 20)}");
        child.Kill(); child.WaitForExit();
        Console.WriteLine($"after the child's death: {Wait(mutex, -1)}");
        mutex.ReleaseMutex();

        var signalled = new SemaphoreSlim(0);
        using (PosixSignalRegistration.Create(PosixSignal.SIGTERM, context => { context.Cancel = true; signalled.Release(); }))
            Console.WriteLine($"SIGTERM: {raise(15)} {signalled.Wait(20000)}");

        pthread_create(out nint thread, 0, &Foreign, 41);
        pthread_join(thread, out nint result);
        Console.WriteLine($"C thread: {result} joined {foreign.Join(20000)} its mutex {Wait(Held, 20000)}");
    }
}
