// A chain of explicit tail calls takes no stack whatever its arguments, and the collector sees those in transit.
using System;
using System.Reflection;
using System.Reflection.Emit;

public struct Wide { public long A, B, C, D, E, F, G; public string Text; }

public delegate string Step(int count, Wide one, Wide two);

public static class Program
{
    public static Step Next;

    public static Wide Make(int count) => new Wide { A = count, G = -count, Text = count % 100_000 == 1 ? count.ToString() : "" };

    public static int Check(int count, Wide one, Wide two)
    {
        if (count % 100_000 == 1) GC.Collect();
        if (one.A != count || two.G != -count || one.Text != Make(count).Text || two.Text != one.Text) throw new Exception($"at {count}");
        return count - 1;
    }

    static void Run(string name, bool allocates, bool throughDelegate)
    {
        var start = new DynamicMethod("Start", typeof(string), [typeof(int)], typeof(Program));
        var step = new DynamicMethod("Step", typeof(string), [typeof(int), typeof(Wide), typeof(Wide)], typeof(Program));
        MethodInfo Own(string method) => typeof(Program).GetMethod(method);

        ILGenerator il = start.GetILGenerator();
        Label more = il.DefineLabel();
        il.Emit(OpCodes.Ldarg_0); il.Emit(OpCodes.Brtrue, more); il.Emit(OpCodes.Ldstr, "finished"); il.Emit(OpCodes.Ret);
        il.MarkLabel(more);
        if (allocates) { il.Emit(OpCodes.Ldarg_0); il.Emit(OpCodes.Ldc_I4, 255); il.Emit(OpCodes.And); il.Emit(OpCodes.Localloc); il.Emit(OpCodes.Pop); }
        if (throughDelegate) il.Emit(OpCodes.Ldsfld, typeof(Program).GetField("Next"));
        il.Emit(OpCodes.Ldarg_0);
        for (int i = 0; i < 2; i++) { il.Emit(OpCodes.Ldarg_0); il.Emit(OpCodes.Call, Own("Make")); }
        il.Emit(OpCodes.Tailcall);
        if (throughDelegate) il.Emit(OpCodes.Callvirt, typeof(Step).GetMethod("Invoke")); else il.Emit(OpCodes.Call, step);
        il.Emit(OpCodes.Ret);

        il = step.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0); il.Emit(OpCodes.Ldarg_1); il.Emit(OpCodes.Ldarg_2); il.Emit(OpCodes.Call, Own("Check"));
        il.Emit(OpCodes.Tailcall); il.Emit(OpCodes.Call, start); il.Emit(OpCodes.Ret);

        Next = step.CreateDelegate<Step>();
        var thread = new System.Threading.Thread(() => Console.WriteLine($"{name}: {start.CreateDelegate<Func<int, string>>()(400_000)}"), 256 << 10);
        thread.Start();
        thread.Join();
    }

    static void Main()
    {
        Run("direct", false, false);
        Run("after localloc", true, false);
        Run("through a delegate", false, true);
    }
}
