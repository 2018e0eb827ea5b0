// IL that breaks a rule of ECMA-335 is refused with an exception.
using System;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using static System.Reflection.Emit.OpCodes;

public struct Large { public long A, B, C, D, E, F, G, H, I; }

public static class InvalidIl
{
    const int Catch = 0, Filter = 1, Finally = 2, Fault = 4;
    public static int Field;
    public static int Twice(int x) => x * 2;

    static void Run(string name, DynamicMethod method)
    {
        try { Console.WriteLine($"{name}: returned {method.CreateDelegate<Func<int, int>>()(1)}"); }
        catch (Exception e) { Console.WriteLine($"{name}: {e.GetType().Name}"); }
    }

    static DynamicMethod Method() => new("Bad", typeof(int), [typeof(int)], typeof(InvalidIl));

    // Locals: int, double, Large. A clause is its kind, try offset and length, handler offset and length, and filter.
    static void Raw(string name, object[] code, params int[][] clauses)
    {
        var method = Method();
        var info = method.GetDynamicILInfo();
        byte[] Encode(object item) => item switch
        {
            OpCode { Size: 1 } op => [(byte)op.Value],
            OpCode op => [0xFE, (byte)op.Value],
            int small => [(byte)small],
            uint word => BitConverter.GetBytes(word),
            string text => BitConverter.GetBytes(info.GetTokenFor(text)),
            Type type => BitConverter.GetBytes(info.GetTokenFor(type.TypeHandle)),
            MethodBase callee => BitConverter.GetBytes(info.GetTokenFor(callee.MethodHandle)),
            FieldInfo field => BitConverter.GetBytes(info.GetTokenFor(field.FieldHandle)),
            _ => throw new ArgumentException(),
        };
        info.SetCode(code.SelectMany(Encode).ToArray(), 8);
        var locals = SignatureHelper.GetLocalVarSigHelper();
        locals.AddArguments([typeof(int), typeof(double), typeof(Large)], null, null);
        info.SetLocalSignature(locals.GetSignature());
        if (clauses.Length > 0)
        {
            int any = info.GetTokenFor(typeof(Exception).TypeHandle);
            var words = clauses.SelectMany(clause => clause.Append(clause[0] == Catch ? any : 0).Take(6));
            info.SetExceptions(words.Prepend(0x41 | (4 + 24 * clauses.Length) << 8).SelectMany(BitConverter.GetBytes).ToArray());
        }
        Run(name, method);
    }

    static void Main()
    {
        var twice = typeof(InvalidIl).GetMethod("Twice");
        var field = typeof(InvalidIl).GetField("Field");
        Raw("valid", [Ldarg_0, Call, twice, Ret]);
        Raw("valid finally", [Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 2, 2, 1]);

        Raw("pop of nothing", [Pop, Ldc_I4_0, Ret]);
        Raw("add of one value", [Ldarg_0, Add, Ret]);
        Raw("dup of nothing", [Dup, Ret]);
        Raw("return of nothing", [Ret]);
        Raw("return of two values", [Ldarg_0, Ldarg_0, Ret]);
        Raw("call without arguments", [Call, twice, Ret]);
        Raw("store of nothing", [Stloc_0, Ldc_I4_0, Ret]);
        Raw("throw of nothing", [Throw]);

        Raw("no instruction", [0xA6, Ldc_I4_0, Ret]);
        Raw("no two-byte instruction", [0xFE, 0x7F, Ldc_I4_0, Ret]);
        Raw("cut operand", [Ldc_I4, 1, 0]);
        Raw("cut switch", [Ldarg_0, Switch, 1000u, 0u]);
        Raw("runs off the end", [Ldarg_0, Pop]);
        Raw("ends in a prefix", [Ldarg_0, Tailcall]);
        Raw("branch past the end", [Br_S, 100, Ldc_I4_0, Ret]);
        Raw("branch to the end", [Br_S, 0]);
        Raw("branch before the start", [Br_S, -100, Ldc_I4_0, Ret]);
        Raw("branch into an operand", [Br_S, 1, Ldc_I4, 0u, Ret]);
        Raw("switch past the end", [Ldarg_0, Switch, 1u, 500u, Ldc_I4_0, Ret]);

        Raw("depths differ", [Ldarg_0, Brtrue_S, 1, Ldc_I4_1, Ldc_I4_2, Ret]);
        Raw("stack grows in a loop", [Ldc_I4_1, Ldarg_0, Brfalse_S, -4, Ret]);
        Raw("branch on a struct", [Ldloc_2, Brtrue_S, 0, Ldc_I4_0, Ret]);
        Raw("float as an argument", [Ldloc_1, Call, twice, Ret]);
        Raw("struct as an argument", [Ldloc_2, Call, twice, Ret]);

        Raw("no such local", [Ldloc_3, Ret]);
        Raw("no such local to store", [Ldarg_0, Stloc, 0xFF, 0x7F, Ldc_I4_0, Ret]);
        Raw("no such local's address", [Ldloca_S, 9, Pop, Ldc_I4_0, Ret]);
        Raw("no such argument", [Ldarg_1, Ret]);
        Raw("no such argument to store", [Ldarg_0, Starg_S, 4, Ldc_I4_0, Ret]);

        Raw("nil method token", [Ldarg_0, Call, 0x06000000u, Ret]);
        Raw("method token out of range", [Ldarg_0, Call, 0x06001234u, Ret]);
        Raw("type token out of range", [Sizeof, 0x02001234u, Ret]);
        Raw("type for a method", [Ldarg_0, Call, typeof(int), Ret]);
        Raw("string for a field", [Ldsfld, "text", Ret]);
        Raw("method for a field", [Ldsfld, twice, Ret]);
        Raw("field for a type", [Sizeof, field, Ret]);
        Raw("callvirt of a static method", [Ldarg_0, Callvirt, twice, Ret]);

        Raw("volatile add", [Ldarg_0, Ldarg_0, Volatile, Add, Ret]);
        Raw("tail add", [Ldarg_0, Ldarg_0, Tailcall, Add, Ret]);
        Raw("tail call without ret", [Ldarg_0, Tailcall, Call, twice, Neg, Ret]);
        Raw("readonly ldarg", [Readonly, Ldarg_0, Ret]);
        Raw("constrained ldarg", [Constrained, typeof(int), Ldarg_0, Ret]);
        Raw("unaligned by three", [Ldloca_S, 0, Unaligned, 3, Ldind_I4, Ret]);
        Raw("jmp with a stack", [Ldarg_0, Jmp, twice]);
        Raw("jmp to another signature", [Jmp, typeof(Math).GetMethod("Abs", [typeof(double)])]);
        Raw("localloc over a stack", [Ldarg_0, Ldarg_0, Localloc, Pop, Ret]);
        Raw("arglist", [Arglist, Pop, Ldc_I4_0, Ret]);

        Raw("stray endfinally", [Endfinally]);
        Raw("stray rethrow", [Rethrow]);
        Raw("clause past the end", [Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 2, 2, 50]);
        Raw("empty try", [Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 0, 2, 1]);
        Raw("empty handler", [Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 2, 2, 0]);
        Raw("clause splits an instruction", [Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 1, 1, 2, 1]);
        Raw("handler inside its try", [Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 3, 2, 1]);
        Raw("try blocks overlap", [Nop, Nop, Leave_S, 2, Endfinally, Endfinally, Ldc_I4_3, Ret], [Fault, 0, 2, 4, 1], [Fault, 1, 3, 5, 1]);
        Raw("handler is shared", [Leave_S, 0, Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 2, 4, 1], [Finally, 2, 2, 4, 1]);
        Raw("outer clause first", [Leave_S, 2, Endfinally, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 3, 3, 1], [Finally, 0, 2, 2, 1]);
        Raw("filter after its handler", [Leave_S, 7, Pop, Leave_S, 4, Pop, Ldc_I4_1, Endfilter, Ldc_I4_3, Ret], [Filter, 0, 2, 2, 3, 5]);
        Raw("return from a try", [Ldc_I4_3, Ret, Endfinally], [Finally, 0, 2, 2, 1]);
        Raw("return from a handler", [Leave_S, 2, Ldc_I4_1, Ret, Ldc_I4_3, Ret], [Finally, 0, 2, 2, 2]);
        Raw("branch out of a try", [Br_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 2, 2, 1]);
        Raw("branch into a try", [Br_S, 1, Nop, Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 2, 3, 5, 1]);
        Raw("branch into a handler", [Br_S, 2, Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 2, 2, 4, 1]);
        Raw("fall into a handler", [Nop, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 1, 1, 1]);
        Raw("fall out of a handler", [Leave_S, 1, Pop, Ldc_I4_3, Ret], [Catch, 0, 2, 2, 1]);
        Raw("leave a finally", [Leave_S, 2, Leave_S, 0, Ldc_I4_3, Ret], [Finally, 0, 2, 2, 2]);
        Raw("try entered with a stack", [Ldarg_0, Pop, Ldarg_0, Leave_S, 1, Endfinally, Ldc_I4_3, Ret], [Finally, 3, 2, 5, 1]);
        Raw("filter runs into its handler", [Leave_S, 4, Nop, Pop, Leave_S, 0, Ldc_I4_3, Ret], [Filter, 0, 2, 3, 3, 2]);
        Raw("localloc in a handler", [Leave_S, 5, Ldarg_0, Localloc, Pop, Endfinally, Ldc_I4_3, Ret], [Finally, 0, 2, 2, 5]);
        Raw("jmp from a try", [Jmp, twice, Endfinally], [Finally, 0, 5, 5, 1]);
    }
}
