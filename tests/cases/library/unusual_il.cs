// Valid IL that no C# compiler writes.
using System;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using static System.Reflection.Emit.OpCodes;

public struct Large { public long A, B, C, D, E, F, G, H, I; public string Text; }

public static class UnusualIl
{
    public static long Subtract(long a, long b) => a - b;
    public static void Log(string text) => Console.Write(text + " ");
    public static Large Step(Large value) => value with { A = value.A + 1, I = value.I + 2 };
    [UnmanagedCallersOnly] public static int Native(int x) => x + 100;
    static MethodInfo Own(string name) => typeof(UnusualIl).GetMethod(name);

    // Labels are numbers from 0, marked by "0:" and so on. Integers after other instructions are their operands.
    static void Write(ILGenerator il, params object[] code)
    {
        var labels = Enumerable.Range(0, 8).Select(_ => il.DefineLabel()).ToArray();
        for (int i = 0; i < code.Length; i++)
            switch (code[i])
            {
                case Type local: il.DeclareLocal(local); break;
                case Action<ILGenerator> step: step(il); break;
                case "try": il.BeginExceptionBlock(); break;
                case "catch": il.BeginCatchBlock((Type)code[++i]); break;
                case "filter": il.BeginExceptFilterBlock(); break;
                case "finally": il.BeginFinallyBlock(); break;
                case "fault": il.BeginFaultBlock(); break;
                case "end": il.EndExceptionBlock(); break;
                case string mark: il.MarkLabel(labels[mark[0] - '0']); break;
                case OpCode { OperandType: OperandType.InlineNone } op: il.Emit(op); break;
                case OpCode { OperandType: OperandType.InlineBrTarget } op: il.Emit(op, labels[(int)code[++i]]); break;
                case OpCode op:
                    switch (code[++i])
                    {
                        case int small when op.OperandType is OperandType.ShortInlineVar or OperandType.ShortInlineI: il.Emit(op, (byte)small); break;
                        case int value: il.Emit(op, value); break;
                        case long value: il.Emit(op, value); break;
                        case float value: il.Emit(op, value); break;
                        case double value: il.Emit(op, value); break;
                        case string text: il.Emit(op, text); break;
                        case Type type: il.Emit(op, type); break;
                        case MethodInfo method: il.Emit(op, method); break;
                        case ConstructorInfo constructor: il.Emit(op, constructor); break;
                        case FieldInfo field: il.Emit(op, field); break;
                        case int[] targets: il.Emit(op, targets.Select(target => labels[target]).ToArray()); break;
                    }
                    break;
            }
    }

    static DynamicMethod Method(Type result, params Type[] parameters) => new("M", result, parameters, typeof(UnusualIl));

    static Func<long, long, T> Compile<T>(params object[] code)
    {
        var method = Method(typeof(T), typeof(long), typeof(long));
        Write(method.GetILGenerator(), code);
        return method.CreateDelegate<Func<long, long, T>>();
    }

    static string Try<T>(Func<T> run)
    {
        try { return $"{run()}"; }
        catch (Exception e) { return e.GetType().Name; }
    }

    static void Show<T>(string name, long a, long b, params object[] code) => Console.WriteLine($"{name}: {Try(() => Compile<T>(code)(a, b))}");
    static Action<ILGenerator> Say(string text) => il => Write(il, Ldstr, text, Call, Own("Log"));
    static Action<ILGenerator> Calli(Type result, params Type[] parameters) => il => il.EmitCalli(OpCodes.Calli, CallingConventions.Standard, result, parameters, null);

    static void Calls()
    {
        Show<long>("jmp", 9, 4, Jmp, Own("Subtract"));
        Show<long>("jmp after starg", 9, 4, Ldc_I8, 20L, Starg_S, 0, Jmp, Own("Subtract"));
        Show<long>("calli", 9, 4, Ldarg_0, Ldarg_1, Ldftn, Own("Subtract"), Calli(typeof(long), typeof(long), typeof(long)), Ret);
        Show<string>("instance calli", 0, 0, Ldstr, "Abc", Dup, Ldvirtftn, typeof(object).GetMethod("ToString"),
            (Action<ILGenerator>)(il => il.EmitCalli(OpCodes.Calli, CallingConventions.HasThis, typeof(string), [], null)), Ret);
        Show<int>("unmanaged calli", 5, 0, Ldarg_0, Conv_I4, Ldftn, Own("Native"),
            (Action<ILGenerator>)(il => il.EmitCalli(OpCodes.Calli, CallingConvention.Cdecl, typeof(int), [typeof(int)])), Ret);

        // The two differ in how many of their arguments are on the stack.
        var few = Method(typeof(long), typeof(long), typeof(long));
        var many = Method(typeof(long), Enumerable.Repeat(typeof(long), 10).ToArray());
        Write(few.GetILGenerator(), Ldarg_0, Brtrue, 0, Ldarg_1, Ret, "0:", Ldarg_0, Dup, Dup, Dup, Dup, Dup, Dup, Dup, Dup, Ldarg_1, Tailcall, Call, many, Ret);
        Write(many.GetILGenerator(), Ldarg_S, 8, Ldc_I8, 1L, Sub, Ldarg_S, 9, Ldarg_0, Add, Tailcall, Call, few, Ret);
        Console.WriteLine($"tail calls: {few.CreateDelegate<Func<long, long, long>>()(10_000_000, 0)}");

        var ping = Method(typeof(Large), typeof(Large), typeof(int));
        var pong = Method(typeof(Large), typeof(int), typeof(Large));
        Write(ping.GetILGenerator(), Ldarg_1, Brtrue, 0, Ldarg_0, Ret, "0:", Ldarg_1, Ldarg_0, Call, Own("Step"), Tailcall, Call, pong, Ret);
        Write(pong.GetILGenerator(), Ldarg_1, Ldarg_0, Ldc_I4_1, Sub, Tailcall, Call, ping, Ret);
        var large = ping.CreateDelegate<Func<Large, int, Large>>()(new Large { Text = "kept" }, 10_000_000);
        Console.WriteLine($"tail calls with a struct: {large.A} {large.I} {large.Text}");

        var bounce = Method(typeof(long), typeof(object[]), typeof(long));
        Write(bounce.GetILGenerator(), Ldarg_1, Brtrue, 0, Ldc_I8, 7L, Ret, "0:", Ldarg_0, Ldc_I4_0, Ldelem_Ref, Castclass, typeof(Func<long, long>),
            Ldarg_1, Ldc_I8, 1L, Sub, Tailcall, Callvirt, typeof(Func<long, long>).GetMethod("Invoke"), Ret);
        var self = new object[1];
        self[0] = bounce.CreateDelegate<Func<long, long>>(self);
        Console.WriteLine($"tail calls through a delegate: {((Func<long, long>)self[0])(10_000_000)}");
    }

    static void Clauses()
    {
        foreach (long divisor in new[] { 2, 0 })
            Show<long>("fault", 8, divisor, typeof(long), "try", "try", Ldarg_0, Ldarg_1, Div, Stloc_0, "fault", Say("faulted"), "end",
                "catch", typeof(DivideByZeroException), Pop, Ldc_I8, -1L, Stloc_0, "end", Ldloc_0, Ret);
        foreach (long verdict in new[] { 1, 0 })
            Show<long>("filter", verdict, 0, typeof(long), "try", "try", Ldnull, Throw, "finally", Say("finally"), "end",
                "filter", Pop, Say("filter"), Ldc_I8, 5L, Stloc_0, Ldarg_0, Conv_I4, "catch", null, Pop, Say("handler"), "end", Ldloc_0, Ret);
        Show<long>("filter that throws", 1, 0, "try", Ldnull, Throw, "filter", Pop, Ldarg_0, Ldarg_1, Div, Conv_I4, "catch", null, Pop, "end", Ldarg_0, Ret);
        Show<long>("leave empties the stack", 3, 0, "try", Ldarg_0, Ldstr, "x", Leave, 0, "finally", Say("finally"), "end", "0:", Ldarg_0, Ret);
        Show<long>("leave outside a try", 3, 0, Ldarg_1, Leave, 0, "0:", Ldarg_0, Ret);
        Show<long>("retry from a catch", 6, 0, "try", "0:", Ldarg_0, Ldarg_1, Div, Starg_S, 0, "catch", typeof(Exception), Pop, Ldc_I8, 2L, Starg_S, 1, Leave, 0, "end", Ldarg_0, Ret);

        try { Compile<int>(Ldstr, "not an exception", Throw)(0, 0); }
        catch (System.Runtime.CompilerServices.RuntimeWrappedException e) { Console.WriteLine($"wrapped: {e.WrappedException}"); }
        foreach (var method in new[] { Method(typeof(object)), new DynamicMethod("M", typeof(object), []) })
        {
            Write(method.GetILGenerator(), typeof(object), "try", Ldc_I4_7, Box, typeof(int), Throw, "catch", typeof(object), Stloc_0, "end", Ldloc_0, Ret);
            Console.WriteLine($"caught as: {method.CreateDelegate<Func<object>>()().GetType().Name}");
        }
    }

    static void Memory()
    {
        Show<long>("initblk and cpblk", 0x11, 5, typeof(long), typeof(long), Ldloca_S, 0, Ldarg_0, Conv_I4, Ldc_I4_8, Initblk,
            Ldloca_S, 1, Ldloca_S, 0, Ldarg_1, Conv_I4, Unaligned, 1, Volatile, Cpblk, Ldloc_1, Ret);
        Show<long>("empty blocks at null", 0, 0, Ldarg_0, Conv_I, Ldarg_0, Conv_I, Ldarg_1, Conv_I4, Cpblk, Ldarg_0, Conv_I, Ldc_I4_1, Ldarg_1, Conv_I4, Initblk, Ldarg_0, Ret);
        // Each turn links a new block to the last, so none may be reused.
        foreach (object[] size in new object[][] { [Ldc_I4, 16], [Ldarg_1, Conv_U] })
            Show<long>("localloc in a loop", 1000, 24, [typeof(nint), typeof(long), "0:", .. size, Localloc, Dup, Ldloc_0, Stind_I, Dup, Stloc_0, Ldc_I4_8, Add,
                Dup, Ldind_I8, Ldarg_0, Add, Stind_I8, Ldarg_0, Ldc_I8, 1L, Sub, Dup, Starg_S, 0, Brtrue, 0,
                "1:", Ldloc_1, Ldloc_0, Ldc_I4_8, Add, Ldind_I8, Add, Stloc_1, Ldloc_0, Ldind_I, Dup, Stloc_0, Brtrue, 1, Ldloc_1, Ret]);
        Show<bool>("localloc of nothing", 0, 0, Ldarg_0, Conv_U, Localloc, Ldc_I4_0, Conv_I, Ceq, Ret);
        Show<long>("refanyval", 4, 0, Ldarga_S, 0, Mkrefany, typeof(long), Refanyval, typeof(long), Ldc_I8, 9L, Stind_I8, Ldarg_0, Ret);
        Show<long>("refanyval of another type", 4, 0, Ldarga_S, 0, Mkrefany, typeof(long), Refanyval, typeof(ulong), Ldind_I8, Ret);
        Show<Type>("refanytype", 4, 0, Ldarga_S, 0, Mkrefany, typeof(long), Refanytype, Call, typeof(Type).GetMethod("GetTypeFromHandle"), Ret);
        Show<string>("cpobj", 0, 0, typeof(string), typeof(string), Ldstr, "copied", Stloc_0, Ldloca_S, 1, Ldloca_S, 0, Cpobj, typeof(string), Ldloc_1, Ret);
        Show<object>("store through unbox", 1, 2, Ldarg_0, Box, typeof(long), Dup, Unbox, typeof(long), Ldarg_1, Stind_I8, Ret);
        Show<long>("field of a value", 0, 0, typeof(Large), Ldloc_0, Call, Own("Step"), Ldfld, typeof(Large).GetField("I"), Ret);
        Show<int>("small locals truncate", 0x1FF, 0, typeof(sbyte), typeof(ushort), Ldarg_0, Conv_I4, Stloc_0, Ldloc_0, Stloc_1, Ldloc_0, Ldloc_1, Add, Ret);
        Show<string>("reference as a type argument", 0, 0, Ldstr, "same", Box, typeof(string), Unbox_Any, typeof(string), Ret);
        Show<int>("sizeof", 0, 0, Sizeof, typeof(string), Sizeof, typeof(Large), Add, Ret);
    }

    static void Flow()
    {
        foreach (long entry in new[] { 0, 1 })
            Show<long>("irreducible loop", 10, entry, typeof(long), Ldarg_1, Brtrue, 1, "0:", Ldloc_0, Ldc_I8, 3L, Mul, Stloc_0,
                "1:", Ldloc_0, Ldarg_0, Add, Stloc_0, Ldarg_0, Ldc_I8, 1L, Sub, Dup, Starg_S, 0, Brtrue, 0, Ldloc_0, Ret);
        foreach (long entry in new[] { 0, 1, 2 })
            Show<long>("switch into a loop", 20, entry, Ldc_I8, 1L, Ldarg_1, Conv_I4, Switch, new[] { 1, 2 }, "0:", Ldc_I8, 2L, Mul, "1:", Ldc_I8, 1L, Add,
                "2:", Ldarg_0, Ldc_I8, 1L, Sub, Dup, Starg_S, 0, Brtrue, 0, Ret);
        object[] again = [Ldarg_0, Ldc_I8, 1L, Sub, Dup, Starg_S, 0, Brtrue, 0];
        Show<long>("struct across a back edge", 5, 0, [typeof(Large), Ldloc_0, "0:", Call, Own("Step"), .. again, Ldfld, typeof(Large).GetField("I"), Ret]);
        Show<object>("class changes across a back edge", 2, 0, [Ldstr, "s", "0:", Callvirt, typeof(object).GetMethod("GetType"), .. again, Ret]);
        Show<long>("int32 widens across a back edge", 3, 1L << 40, [Ldc_I4_M1, "0:", Ldarg_1, Conv_I, Add, .. again, Conv_I8, Ret]);
        Show<double>("float32 widens across a back edge", 3, 0, [Ldc_R4, 0.5f, "0:", Ldc_R8, 0.1, Add, .. again, Ret]);
        foreach (long path in new[] { 0, 1 })
            Show<long>("int32 meets native int", path, 1L << 40, Ldarg_0, Brtrue, 0, Ldc_I4_M1, Br, 1, "0:", Ldarg_1, Conv_I, "1:", Conv_I8, Ret);
        Show<long>("local changes under the stack", 1, 2, Ldarg_0, Ldarg_1, Starg_S, 0, Ldarg_0, Ldarga_S, 0, Ldc_I8, 50L, Stind_I8, Sub, Ret);
        Show<long>("dead code", 1, 2, Br, 0, Ldarg_1, Ret, "0:", Ldarg_0, Ret);
    }

    static void Numbers()
    {
        foreach (var op in new[] { Add, Sub, Mul, Div, Rem, And, Or, Xor, Add_Ovf, Add_Ovf_Un, Sub_Ovf_Un, Mul_Ovf_Un, Ceq, Clt, Cgt, Clt_Un, Cgt_Un })
        {
            var mixed = Compile<long>(Ldarg_0, Conv_I4, Ldarg_1, Conv_I, op, Conv_I8, Ret);
            Console.WriteLine($"int32 {op} native int: {Try(() => mixed(-2, 3))} {Try(() => mixed(7, -1L << 32))} {Try(() => mixed(-1, uint.MaxValue))}");
        }
        Show<long>("shift by native int", 1, 33, Ldarg_0, Ldarg_1, Conv_I, Shl, Ret);
        Show<int>("native int index", 3, 1L << 32, Ldarg_0, Conv_I, Newarr, typeof(int), Ldarg_1, Conv_I, Ldelem_I4, Ret);
        Show<double>("ckfinite", 1, 0, Ldarg_0, Conv_R8, Ldarg_1, Conv_R8, Div, Ckfinite, Ret);
        Show<double>("conv.r.un", -1, 0, Ldarg_0, Conv_I4, Conv_R_Un, Ldarg_0, Conv_R_Un, Add, Ret);

        long[] integers = [-1, 127, 128, 256, -32769, int.MaxValue, int.MinValue, uint.MaxValue, long.MinValue];
        double[] reals = [-0.9, -1, 255.9, 256, -2147483648.9, 4294967295.5, 9223372036854775807, 1.8e19, double.NaN];
        var toReal = typeof(BitConverter).GetMethod("Int64BitsToDouble");
        var conversions = typeof(OpCodes).GetFields().Where(field => field.Name.StartsWith("Conv_Ovf")).OrderBy(field => field.Name, StringComparer.Ordinal);
        foreach (OpCode op in conversions.Select(field => field.GetValue(null)))
        {
            string Row(long[] inputs, params object[] load)
            {
                var convert = Compile<long>([Ldarg_0, .. load, op, Conv_I8, Ret]);
                return string.Join(" ", inputs.Select(input => Try(() => convert(input, 0)).Replace("OverflowException", "!")));
            }
            Console.WriteLine($"{op}: {Row(integers, Conv_I4)} | {Row(integers)} | {Row(reals.Select(BitConverter.DoubleToInt64Bits).ToArray(), Call, toReal)}");
        }
    }

    static void Main()
    {
        Calls();
        Clauses();
        Memory();
        Flow();
        Numbers();
    }
}
