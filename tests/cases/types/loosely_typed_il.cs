// IL that is not type-safe, but that dotnet runs: an integer taken for a struct, and a method of an unrelated class.
using System;
using System.Reflection.Emit;

public struct Pair { public byte Low, High; }
public class Named { public virtual string Name() => "named"; }
public class Unrelated { public virtual string Other() => "unrelated"; }

class Program
{
    static void Main()
    {
        var boxing = new DynamicMethod("Box", typeof(object), []);
        var il = boxing.GetILGenerator();
        il.Emit(OpCodes.Ldc_I4, 0x0201);
        il.Emit(OpCodes.Box, typeof(Pair));
        il.Emit(OpCodes.Ret);
        var pair = (Pair)boxing.Invoke(null, null);
        Console.WriteLine($"{pair.Low} {pair.High}");

        var calling = new DynamicMethod("Call", typeof(string), [typeof(object)]);
        il = calling.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Dup);
        il.Emit(OpCodes.Ldvirtftn, typeof(Named).GetMethod("Name"));
        il.EmitCalli(OpCodes.Calli, System.Reflection.CallingConventions.HasThis, typeof(string), [], null);
        il.Emit(OpCodes.Ret);
        Console.WriteLine(calling.Invoke(null, [new Unrelated()]));
    }
}
