// Handlers of the whole process: for exceptions that nothing caught, and for signals.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;
using System.Threading;

var handled = new SemaphoreSlim(0);
ExceptionHandling.SetUnhandledExceptionHandler(e => { Console.WriteLine($"handled: {e.Message}"); handled.Release(); return true; });
var thread = new Thread(() =>
{
    try { throw new Exception("thread"); }
    finally { Thread.Yield(); }
});
thread.Start();
thread.Join();
handled.Wait();
ThreadPool.QueueUserWorkItem(_ => throw new Exception("pool"));
handled.Wait();
using (new Timer(_ => throw new Exception("timer"), null, 0, -1)) handled.Wait();
while (!handled.Wait(0))
{
    Faulty.Abandon();
    GC.Collect();
    GC.WaitForPendingFinalizers();
}

AppDomain.CurrentDomain.UnhandledException += (_, e) => Console.WriteLine($"event: {((Exception)e.ExceptionObject).Message} {e.IsTerminating}");
ExceptionHandling.RaiseAppDomainUnhandledExceptionEvent(new Exception("raised"));

foreach (var (signal, number) in new[] { (PosixSignal.SIGTERM, 15), (PosixSignal.SIGHUP, 1), ((PosixSignal)10, 10) })
{
    using var registration = PosixSignalRegistration.Create(signal, context => { context.Cancel = true; Console.WriteLine(context.Signal); handled.Release(); });
    kill(Environment.ProcessId, number);
    handled.Wait();
}

[DllImport("libc")] static extern int kill(int process, int signal);

class Faulty
{
    static int count;
    [MethodImpl(MethodImplOptions.NoInlining)] public static void Abandon() => new Faulty();
    ~Faulty() { if (count++ == 0) throw new Exception("finalizer"); }
}
