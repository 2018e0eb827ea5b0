using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;

public struct Point(int x)
{
    public int X = x;
    public int Move(int by) => X += by;
    public override string ToString() => $"({X})";
}

public static unsafe class Program
{
    static long total;
    public static ref long Total(int? add, out string text, DayOfWeek day, Point point, decimal last) { total += add ?? 100; text = $"{day}{point}{last}"; return ref total; }
    public static int* Advance(int* pointer) => pointer + 1;
    public static void Fail() => throw new TimeoutException();
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static bool ThroughStub(bool look) => look && new StackTrace().GetFrames().Any(frame => frame.GetMethod()?.Name == "InvokeStub_Program.ThroughStub");

    static void Thrice(string name, Func<MethodInfo, object> call, Type owner = null)
    {
        var method = (owner ?? typeof(Program)).GetMethod(name);
        Console.WriteLine($"{name}: {call(method)} {call(method)} {call(method)}");
    }

    static void Main()
    {
        // How soon a stub is made is the runtime's choice, but a hot method gets one.
        Thrice("ThroughStub", method => Enumerable.Range(0, 2500).Select(turn => method.Invoke(null, [turn == 2499])).ToArray()[^1]);
        Thrice("Total", method => { object[] all = [total == 0 ? null : 2, null, 3, null, 1.5m]; return $"{method.Invoke(null, all)}{all[1]}"; });
        Thrice("Advance", method => (nint)Pointer.Unbox(method.Invoke(null, [Pointer.Box((void*)16, typeof(int*))])));
        Thrice("Fail", method => { try { return method.Invoke(null, null); } catch (TargetInvocationException e) { return e.InnerException.GetType().Name; } });
        object box = new Point(1);
        Thrice("Move", method => $"{method.Invoke(box, [(short)2])}{box}", typeof(Point));
        Thrice("ToString", method => method.Invoke(box, null), typeof(object));
        Thrice("Move", method => MethodInvoker.Create(method).Invoke(box, 1), typeof(Point));
        foreach (var (type, arguments) in new (Type, object[])[] { (typeof(Point), [4]), (typeof(string), ['x', 2]), (typeof(int[,]), [1, 2]) })
        {
            var constructor = type.GetConstructor(arguments.Select(argument => argument.GetType()).ToArray());
            Console.WriteLine($"{constructor.Invoke(arguments)} {constructor.Invoke(arguments)} {constructor.Invoke(arguments)}");
        }
    }
}
