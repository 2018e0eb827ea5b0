// Cycles a busy plug-in, and prints the process's memory after the first 100 cycles and after the last.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Text;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;

public record Line(string Item, decimal Price);

public class Order
{
    public int Number { get; set; }
    public List<Line> Lines { get; set; }
}

public class Plugin : MarshalByRefObject
{
    static Timer timer;
    static int ticks;
    static Task pending;

    static async Task<string> Echo(string text)
    {
        var listener = new TcpListener(IPAddress.Loopback, 0);
        listener.Start();
        var client = new Socket(SocketType.Stream, ProtocolType.Tcp);
        Task<Socket> accepted = listener.AcceptSocketAsync();
        await client.ConnectAsync(listener.LocalEndpoint);
        Socket server = await accepted;
        var buffer = new byte[4096];
        Task<int> received = server.ReceiveAsync(buffer);
        await client.SendAsync(Encoding.UTF8.GetBytes(text));
        string echoed = Encoding.UTF8.GetString(buffer, 0, await received);
        // Every socket stays open, and one has a read outstanding.
        pending = client.ReceiveAsync(buffer);
        GC.KeepAlive(server);
        return echoed;
    }

    public int Run(int number)
    {
        AppDomain.CurrentDomain.ProcessExit += (_, _) => Console.WriteLine(ticks);
        timer = new Timer(_ => ticks++, null, 0, 1);
        new Thread(() => Thread.Sleep(Timeout.Infinite)).Start();
        string json = JsonSerializer.Serialize(new Order { Number = number, Lines = [new("tea", 2.5m)] });
        return JsonSerializer.Deserialize<Order>(Echo(json).Result).Number;
    }
}

static class Program
{
    static long ResidentKilobytes() =>
        long.Parse(File.ReadLines("/proc/self/status").First(line => line.StartsWith("VmRSS")).Split()[^2]);

    static void Main(string[] args)
    {
        int cycles = args.Length > 0 ? int.Parse(args[0]) : 2000;
        // Parsing the first number loads ICU, which no cycle needs.
        long early = ResidentKilobytes();
        for (int i = 1; i <= cycles; i++)
        {
            AppDomain domain = AppDomain.CreateDomain("plugin " + i);
            if (((Plugin)domain.CreateInstanceAndUnwrap(typeof(Plugin).Assembly.FullName, nameof(Plugin))).Run(i) != i)
                throw new Exception("wrong result");
            AppDomain.Unload(domain);
            if (i == 100) early = ResidentKilobytes();
            if (i % 100 == 0) Console.WriteLine($"{i}: {ResidentKilobytes()} KB resident, {GC.GetTotalMemory(false) >> 10} KB in the heap, {Directory.GetFiles("/proc/self/fd").Length} files");
        }
        Console.WriteLine($"the end is {(double)ResidentKilobytes() / early:F3} of the first 100 cycles");
    }
}
