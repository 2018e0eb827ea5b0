// Threads, timers, pool work, sockets and finalizers run in their own domain, and stop when it is unloaded.
// Claret's own: .NET 10 has no secondary domains.
using System;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;

public class Log : MarshalByRefObject
{
    public static readonly ConcurrentQueue<string> Lines = new();
    public static int Ticks;
    public void Add(string line) => Lines.Enqueue(line);
    public void Tick() => Interlocked.Increment(ref Ticks);
}

public class Plugin : MarshalByRefObject
{
    static string Where => AppDomain.CurrentDomain.FriendlyName;
    static Timer timer;
    static object[] kept;
    delegate IntPtr Start(IntPtr argument);
    [DllImport("libc")] static extern int pthread_create(out IntPtr thread, IntPtr attributes, Start start, IntPtr argument);
    [DllImport("libc")] static extern int pthread_join(IntPtr thread, IntPtr result);

    class Mortal(Log log)
    {
        ~Mortal() => log.Add($"finalized in {Where}, for unload {AppDomain.CurrentDomain.IsFinalizingForUnload()}");
    }

    static string Later(Action<Action> start)
    {
        var done = new TaskCompletionSource<string>();
        start(() => done.TrySetResult(Where));
        return done.Task.Result;
    }

    static async Task<string> Receive()
    {
        using var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        using var client = new TcpClient();
        await client.ConnectAsync((IPEndPoint)listener.LocalEndpoint);
        using Socket server = await listener.AcceptSocketAsync();
        Task<int> received = server.ReceiveAsync(new byte[1]);
        client.Client.Send(new byte[1]);
        await received;
        return Where;
    }

    static string FromNativeThread()
    {
        string seen = null;
        Start start = _ => { seen = Where; return 0; };
        pthread_create(out IntPtr thread, 0, start, 0);
        pthread_join(thread, 0);
        GC.KeepAlive(start);
        return seen;
    }

    public string Places() => string.Join(" ",
        Later(done => new Thread(() => done()).Start()),
        Later(done => ThreadPool.UnsafeQueueUserWorkItem(_ => done(), null)),
        Later(done => timer = new Timer(_ => done(), null, 1, -1)),
        Later(done => Task.Delay(1).ContinueWith(_ => done())),
        Later(done => ThreadPool.RegisterWaitForSingleObject(new ManualResetEvent(true), (_, _) => done(), null, -1, true)),
        Receive().Result, FromNativeThread());

    public string Own()
    {
        Console.SetOut(TextWriter.Null);
        AppContext.SetSwitch("plugin", true);
        var context = new AssemblyLoadContext("inner", true);
        Assembly again = context.LoadFromAssemblyPath(typeof(Plugin).Assembly.Location);
        return $"{Program.Flowing.Value ?? "no flow"}, {AssemblyLoadContext.GetLoadContext(typeof(Plugin).Assembly) == AssemblyLoadContext.Default}, " +
               $"{Type.GetType("Plugin, " + typeof(Plugin).Assembly.FullName) == typeof(Plugin)}, {again != typeof(Plugin).Assembly}";
    }

    public void Linger(Log log, string path)
    {
        timer = new Timer(_ => log.Tick(), null, 0, 1);
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        kept = [new Mortal(log), new FileStream(path, FileMode.Create, FileAccess.Write, FileShare.None), listener.AcceptSocketAsync()];
        AppDomain.CurrentDomain.DomainUnload += (_, _) => log.Add("unloading " + Where);
        AppDomain.CurrentDomain.ProcessExit += (_, _) => Console.Error.WriteLine("not raised, since the domain has gone");
        Task.Run(() => { var list = new System.Collections.Generic.List<int>(); while (true) { list.Add(1); list.Clear(); } });
        Task.Run(() => { try { lock (kept) while (true) Fibonacci(25); } finally { log.Add("pool thread's finally"); } });
    }

    static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);

    public void Stay() => AppDomain.CurrentDomain.ProcessExit += (_, _) => Console.WriteLine("process exit in " + Where);
    public void Spin(Log log) { log.Tick(); while (true) { } }
    public void UnloadSelf() => AppDomain.Unload(AppDomain.CurrentDomain);
    public long Allocate() => (kept = [new byte[1 << 20]]).Length;
}

static class Program
{
    public static readonly AsyncLocal<string> Flowing = new();

    static Plugin Create(string name, out AppDomain domain) =>
        (Plugin)(domain = AppDomain.CreateDomain(name)).CreateInstanceAndUnwrap(typeof(Plugin).Assembly.FullName, nameof(Plugin));

    static string Outcome(Action action)
    {
        try { action(); return "returned"; } catch (Exception error) { return error.GetType().Name; }
    }

    static void Main()
    {
        // The pool's threads are running code from before there were domains.
        for (int i = 0; i < 3000; i++) Task.Run(() => { }).Wait();
        Task.Delay(1).Wait();
        ThreadPool.SetMinThreads(8, 8);
        Flowing.Value = "flow";
        Plugin plugin = Create("child", out AppDomain domain);
        Console.WriteLine(plugin.Places());
        Console.WriteLine($"own: {plugin.Own()}; here: {Flowing.Value}, {AppContext.TryGetSwitch("plugin", out _)}, {AssemblyLoadContext.All.Count()}");
        plugin.Allocate();
        GC.Collect();
        Console.WriteLine($"monitoring: {domain.MonitoringSurvivedMemorySize >> 20} {domain.MonitoringTotalAllocatedMemorySize > 1 << 20} {domain.Id}");

        plugin.Linger(new Log(), "held");
        while (Volatile.Read(ref Log.Ticks) < 20) Thread.Sleep(1);
        AppDomain.Unload(domain);
        int ticks = Log.Ticks;
        Thread.Sleep(50);
        Console.WriteLine(string.Join("; ", Log.Lines));
        File.Open("held", FileMode.Open, FileAccess.Write, FileShare.None).Dispose();
        Console.WriteLine($"timer stopped {ticks == Log.Ticks}, timers {Timer.ActiveCount}, pool works {Task.Run(() => Task.Delay(1)).Wait(10_000)}");

        plugin = Create("spinning", out domain);
        ticks = Log.Ticks;
        var caller = Task.Run(() => Outcome(() => plugin.Spin(new Log())));
        while (Volatile.Read(ref Log.Ticks) == ticks) Thread.Sleep(1);
        AppDomain.Unload(domain);
        Console.WriteLine($"caller: {caller.Result}; again: {Outcome(() => AppDomain.Unload(domain))}; default: {Outcome(() => AppDomain.Unload(AppDomain.CurrentDomain))}");
        Console.WriteLine("from inside: " + Outcome(Create("suicidal", out _).UnloadSelf));
        Create("lasting", out _).Stay();
    }
}
