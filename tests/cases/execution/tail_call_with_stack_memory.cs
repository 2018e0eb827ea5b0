// A tail call may be given memory from localloc, though the standard forbids it.
using System;
using System.Reflection.Emit;

public static unsafe class Program
{
    public static int Sum(int* numbers, int count)
    {
        Span<int> own = stackalloc int[count];
        own.Fill(-1);
        return numbers[0] + own[0];
    }

    static void Main()
    {
        var method = new DynamicMethod("Start", typeof(int), [typeof(int)]);
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0); il.Emit(OpCodes.Localloc);
        il.Emit(OpCodes.Dup); il.Emit(OpCodes.Ldc_I4, 43); il.Emit(OpCodes.Stind_I4);
        il.Emit(OpCodes.Ldc_I4, 64);
        il.Emit(OpCodes.Tailcall); il.Emit(OpCodes.Call, typeof(Program).GetMethod("Sum")); il.Emit(OpCodes.Ret);
        Console.WriteLine(method.CreateDelegate<Func<int, int>>()(256));
    }
}
