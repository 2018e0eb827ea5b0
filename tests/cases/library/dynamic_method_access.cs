// A dynamic method may use any type or member, whoever owns it and whether or not it asks to skip visibility checks.
using System;
using System.Reflection;
using System.Reflection.Emit;

const BindingFlags All = (BindingFlags)60;
(string, Func<DynamicMethod>)[] hosts =
[
    ("anonymous", () => new("m", null, null)),
    ("anonymous, skipping", () => new("m", null, null, true)),
    ("module", () => new("m", null, null, typeof(Owner).Module)),
    ("other module", () => new("m", null, null, typeof(Uri).Module)),
    ("other module, skipping", () => new("m", null, null, typeof(Uri).Module, true)),
    ("owner", () => new("m", null, null, typeof(Owner))),
    ("subclass", () => new("m", null, null, typeof(Heir))),
];
Action<ILGenerator>[] uses =
[
    il => il.Emit(OpCodes.Call, typeof(Owner).GetMethod("Public", All)),
    il => il.Emit(OpCodes.Call, typeof(Owner).GetMethod("Internal", All)),
    il => il.Emit(OpCodes.Call, typeof(Owner).GetMethod("Protected", All)),
    il => il.Emit(OpCodes.Call, typeof(Owner).GetMethod("Private", All)),
    il => il.Emit(OpCodes.Ldsfld, typeof(Owner).GetField("field", All)),
    il => il.Emit(OpCodes.Newobj, typeof(Heir).GetConstructor([])),
    il => { il.Emit(OpCodes.Ldc_I4_1); il.Emit(OpCodes.Newarr, typeof(Heir)); },
    il => { il.Emit(OpCodes.Ldnull); il.Emit(OpCodes.Castclass, typeof(Heir)); },
    il => il.Emit(OpCodes.Ldtoken, typeof(Heir)),
    il => il.Emit(OpCodes.Ldtoken, typeof(Owner).GetMethod("Private", All)),
    il => il.Emit(OpCodes.Call, typeof(Array).GetMethod("Empty").MakeGenericMethod(typeof(Heir))),
];
foreach (var (name, host) in hosts)
{
    Console.Write($"{name}:");
    foreach (var use in uses)
    {
        var method = host();
        var il = method.GetILGenerator();
        use(il);
        il.Emit(OpCodes.Pop);
        il.Emit(OpCodes.Ret);
        try { method.CreateDelegate<Action>()(); Console.Write(" ok"); }
        catch (Exception e) { Console.Write($" {e.GetType().Name.Replace("AccessException", "")}"); }
    }
    Console.WriteLine();
}

public class Owner
{
    static int field = 1;
    public static int Public() => 1;
    internal static int Internal() => 1;
    protected static int Protected() => 1;
    static int Private() => field;
}

class Heir : Owner;
