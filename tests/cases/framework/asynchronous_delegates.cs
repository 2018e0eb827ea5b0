// target: net48
// BeginInvoke and EndInvoke, and the code pages that a .NET Framework program has without asking. Recorded on Mono.
using System;
using System.Runtime.Remoting.Messaging;
using System.Text;
using System.Threading;

class Program
{
    struct Point { public int X; public string Name; }
    delegate Point Move(Point from, ref int steps, int? extra, out string log, int[] marks);

    static void Show(string what, Func<object> call)
    {
        try { Console.WriteLine(what + ": " + call()); }
        catch (Exception e) { Console.WriteLine(what + ": " + e.GetType().Name); }
    }

    static void Main()
    {
        var gate = new ManualResetEvent(false);
        Move move = (Point from, ref int steps, int? extra, out string log, int[] marks) =>
        {
            gate.WaitOne();
            log = "pool: " + Thread.CurrentThread.IsThreadPoolThread;
            marks[0] = ++steps;
            return new Point { X = from.X + steps + (extra ?? 100), Name = from.Name + "!" };
        };
        int count = 2;
        var given = new int[1];
        IAsyncResult call = move.BeginInvoke(new Point { X = 10, Name = "p" }, ref count, null, out string text, given, null, "state");
        Console.WriteLine($"{call.IsCompleted} {call.AsyncWaitHandle.WaitOne(10)} {call.AsyncState} {call.CompletedSynchronously}");
        gate.Set();
        call.AsyncWaitHandle.WaitOne();
        Console.WriteLine($"{call.IsCompleted} {count}");
        Point moved = move.EndInvoke(ref count, out text, call);
        Console.WriteLine($"{moved.X} {moved.Name} {count} {text} {given[0]}");

        var done = new AutoResetEvent(false);
        Func<long, string> format = number => number.ToString("x");
        format.BeginInvoke(255, result =>
        {
            Console.WriteLine("callback: " + ((Func<long, string>)((AsyncResult)result).AsyncDelegate).EndInvoke(result));
            done.Set();
        }, null);
        done.WaitOne();

        Action fail = () => throw new TimeoutException(), nothing = () => { };
        Show("throws", () => { fail.EndInvoke(fail.BeginInvoke(null, null)); return null; });
        Show("twice", () => { var once = nothing.BeginInvoke(null, null); nothing.EndInvoke(once); nothing.EndInvoke(once); return null; });
        Show("another's", () => { fail.EndInvoke(nothing.BeginInvoke(null, null)); return null; });
        Show("null", () => { nothing.EndInvoke(null); return null; });
        Show("multicast", () => (nothing + nothing).BeginInvoke(null, null));
        Show("as a task", () => System.Threading.Tasks.Task.Factory.FromAsync(format.BeginInvoke, format.EndInvoke, 16L, null).Result);
        long total = 0;
        for (int i = 0; i < 5000; i++) total += format.EndInvoke(format.BeginInvoke(i, null, null)).Length;
        Console.WriteLine(total);

        foreach (int page in new[] { 1252, 437, 932, 20866, 65000 })
            Show("page " + page, () => BitConverter.ToString(Encoding.GetEncoding(page).GetBytes(page == 932 ? "日本" : page == 20866 ? "да" : "é+")));
        Show("by name", () => Encoding.GetEncoding("windows-1251").CodePage + " " + Encoding.GetEncoding("ISO-8859-2").CodePage);
        Show("unknown", () => Encoding.GetEncoding("no such page"));
        Show("listed", () => Array.Exists(Encoding.GetEncodings(), info => info.CodePage == 1250));
    }
}
