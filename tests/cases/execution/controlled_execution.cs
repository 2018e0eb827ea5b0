// ControlledExecution.Run aborts what it runs. Thread.Abort, BeginInvoke and code pages stay .NET Framework's own.
using System;
using System.Runtime;
using System.Text;
using System.Threading;

class Program
{
    static void Show(string what, Action call)
    {
        Console.Write(what + ":");
        try { call(); Console.WriteLine(" returned"); }
        catch (Exception e) { Console.WriteLine(" " + e.GetType().Name); }
    }

    static void Cancelled(string what, Action<CancellationTokenSource> body) => Show(what, () =>
    {
        var source = new CancellationTokenSource();
        ControlledExecution.Run(() => body(source), source.Token);
    });

    static void Main()
    {
        Show("Abort", () => Thread.CurrentThread.Abort());
        Show("Abort with a state", () => Thread.CurrentThread.Abort(1));
        Show("ResetAbort", Thread.ResetAbort);
        Show("BeginInvoke", () => new Action(() => { }).BeginInvoke(null, null));
        Show("EndInvoke", () => new Func<int>(() => 1).EndInvoke(null));
        Show("code page", () => Encoding.GetEncoding(1252));

        Cancelled("never", _ => { });
        Cancelled("loop", source => { source.CancelAfter(100); while (true) Thread.Sleep(1); });
        Cancelled("handlers", source =>
        {
            try { source.CancelAfter(100); while (true) Thread.Sleep(1); }
            catch (Exception e) { Console.Write(" " + e.GetType().Name); }
            Console.Write(" not reached");
        });
        Cancelled("by itself", source => { source.Cancel(); Console.Write(" not reached"); });
        Show("beforehand", () => ControlledExecution.Run(() => { while (true) Thread.Sleep(1); }, new CancellationToken(true)));
        Show("afterwards", () => Thread.Sleep(1));
    }
}
