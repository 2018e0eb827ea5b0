using System;
using System.Runtime.InteropServices;
using System.Threading;

static class Program
{
    [DllImport("libc")]
    static extern int kill(int process, int signal);

    static void Main(string[] args)
    {
        using var heard = new ManualResetEventSlim();
        using var registration = args[0] == "unregistered" ? null : PosixSignalRegistration.Create(PosixSignal.SIGTERM, context =>
        {
            Console.WriteLine("  heard");
            context.Cancel = args[0] == "cancelled";
            if (context.Cancel) heard.Set();
        });
        Console.WriteLine("  running");
        kill(Environment.ProcessId, 15);
        heard.Wait();
        Thread.Sleep(300);
        Console.WriteLine("  went on");
    }
}
