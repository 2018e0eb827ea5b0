using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Program
{
    delegate void Body(int argument);
    [DllImport("script")] static extern int protect(Body body, int argument);
    [DllImport("script")] static extern int recover(Body failing, int nesting, Body next, int depth);
    [DllImport("script")] static extern void call(Body body, int argument);
    [DllImport("script")] static extern void raise_error();

    static readonly Body Failing = Fail, Next = Work, Catching = Catch;
    static int errors, calls;

    static void Fail(int nesting)
    {
        Span<byte> scratch = stackalloc byte[2000 + nesting];
        scratch[nesting] = 1;
        if (nesting > 0) call(Failing, nesting - 1);
        else raise_error();
    }

    static void Catch(int nesting) => errors += protect(Failing, nesting);

    static void Work(int _)
    {
        var kept = new int[] { calls++ };
        if (calls % 500 != 0) return;
        GC.Collect(0);
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { }
        if (new StackTrace().GetFrames().Any(frame => frame.GetMethod()?.Name == nameof(Fail))) Console.WriteLine("a frame that has gone is listed");
        if (kept[0] != calls - 1) Console.WriteLine("an object was lost");
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Rounds()
    {
        string kept = new('k', 3);
        // The blocks that are abandoned add up to more than any stack.
        for (int round = 0; round < 30_000; round++)
        {
            errors += recover(Failing, round % 3, Next, round % 7 * 20);
            call(Catching, round % 4);
        }
        Console.WriteLine($"{errors} errors, {calls} calls, {kept}");
    }

    static void Main()
    {
        Rounds();
        var worker = new Thread(Rounds);
        worker.Start();
        while (!worker.Join(1)) GC.Collect(0);
    }
}
