using System;
using System.Diagnostics;
using System.Threading;

static string Take(Mutex mutex, int timeout)
{
    try { return mutex.WaitOne(timeout).ToString(); }
    catch (AbandonedMutexException) { return "abandoned"; }
}

var options = new NamedWaitHandleOptions { CurrentUserOnly = args[1] == "user", CurrentSessionOnly = args[1] == "user" };
string name = args[2];
if (args[0] == "parent")
{
    Process Start(string role) => Process.Start(new ProcessStartInfo(args[3], [.. args[4..], role, args[1], name]) { RedirectStandardOutput = true });
    using var mutex = new Mutex(true, name, options, out bool isNew);
    var child = Start("wait");
    Console.WriteLine($"new: {isNew}; the child: {child.StandardOutput.ReadLine()}");
    mutex.ReleaseMutex();
    Console.WriteLine("once it is released: " + child.StandardOutput.ReadLine());
    foreach (string role in new[] { "thread", "close", "kill" })
    {
        child.WaitForExit();
        child = Start(role);
        child.StandardOutput.ReadLine();
        if (role == "kill") child.Kill();
        Console.WriteLine($"{role}: {Take(mutex, -1)}");
        mutex.ReleaseMutex();
    }
    return;
}

var shared = Mutex.OpenExisting(name, options);
switch (args[0])
{
    case "wait":
        Console.WriteLine(Take(shared, 20));
        Console.WriteLine(Take(shared, -1));
        shared.ReleaseMutex();
        break;
    case "thread":
        var thread = new Thread(() => shared.WaitOne());
        thread.Start();
        thread.Join();
        Console.WriteLine();
        break;
    case "close":
        shared.WaitOne();
        shared.Dispose();
        Console.WriteLine();
        break;
    case "kill":
        shared.WaitOne();
        Console.WriteLine();
        Thread.Sleep(Timeout.Infinite);
        break;
}
GC.KeepAlive(shared);
