// Every method of the instruction sets up to SSE4.1, on random and special operands, with a hash of the results for each name.
// Not on arm64: they are x86's.
using System;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;
using System.Runtime.Intrinsics.X86;

static unsafe class Program
{
    static ulong state = 1;
    static readonly byte* memory = (byte*)NativeMemory.AlignedAlloc(16, 16);
    static readonly double[] special = [0, -0.0, 0.5, 1.5, -2.5, 3, double.NaN, double.PositiveInfinity, 3e9, -3e9, 1e19, 2147483647.5];

    static ulong Next() => (state = state * 6364136223846793005 + 1442695040888963407) >> 24;

    static void Fill(byte* bytes, Type element)
    {
        ulong kind = Next() % 4;
        double Float() => Next() % 2 == 0 ? special[Next() % (ulong)special.Length] : (int)Next() / 4096.0;
        for (int i = 0; i < 16; i++)
            bytes[i] = (byte)(kind == 0 ? (i == 0 ? Next() % 70 : 0) : kind == 1 ? new ulong[] { 0, 0x7F, 0x80, 0xFF }[Next() % 4] : Next());
        for (int i = 0; i < 4 && element == typeof(float); i++) ((float*)bytes)[i] = (float)Float();
        for (int i = 0; i < 2 && element == typeof(double); i++) ((double*)bytes)[i] = Float();
    }

    static object Read<T>(nint bytes) where T : unmanaged => *(T*)bytes;
    static void Write<T>(nint bytes, T value) where T : unmanaged => *(T*)bytes = value;
    static object Generic(string name, Type type, params object[] arguments) =>
        typeof(Program).GetMethod(name, BindingFlags.Static | BindingFlags.NonPublic).MakeGenericMethod(type).Invoke(null, arguments);

    static Type Element(Type type) => type.GetElementType() ?? type.GenericTypeArguments.FirstOrDefault() ?? type;

    static object Argument(Type type)
    {
        byte* bytes = stackalloc byte[16];
        Fill(type.IsPointer ? memory : bytes, Element(type));
        return type.IsPointer ? Pointer.Box(memory, type) : Generic(nameof(Read), type, (nint)bytes);
    }

    static ulong Hash(ulong hash, MethodInfo method)
    {
        byte* bytes = stackalloc byte[16];
        new Span<byte>(bytes, 16).Clear();
        try
        {
            object result = method.Invoke(null, [.. method.GetParameters().Select(parameter => Argument(parameter.ParameterType))]);
            if (result == null) Buffer.MemoryCopy(memory, bytes, 16, 16);
            else Generic(nameof(Write), result.GetType(), (nint)bytes, result);
        }
        catch (TargetInvocationException thrown) when (thrown.InnerException is ArithmeticException) { bytes[0] = 99; }
        // Which NaN an operation gives is not specified.
        for (int i = 0; i < 4 && Element(method.ReturnType) == typeof(float); i++) if (float.IsNaN(((float*)bytes)[i])) ((int*)bytes)[i] = -1;
        for (int i = 0; i < 2 && Element(method.ReturnType) == typeof(double); i++) if (double.IsNaN(((double*)bytes)[i])) ((long*)bytes)[i] = -1;
        for (int i = 0; i < 16; i++) hash = (hash ^ bytes[i]) * 1099511628211;
        return hash;
    }

    static void Main()
    {
        Type[] classes = [typeof(X86Base), typeof(Sse), typeof(Sse2), typeof(Sse3), typeof(Ssse3), typeof(Sse41)];
        foreach (Type type in classes.SelectMany(type => new[] { type, type.GetNestedType("X64") }))
        {
            var methods = type.GetMethods(BindingFlags.Static | BindingFlags.Public | BindingFlags.DeclaredOnly);
            foreach (var group in methods.GroupBy(method => method.Name).OrderBy(group => group.Key, StringComparer.Ordinal))
            {
                // Their results depend on the processor.
                if (group.Key.StartsWith("Reciprocal") || group.Key == "CpuId") continue;
                ulong hash = state = 1;
                new Span<byte>(memory, 16).Clear();
                foreach (MethodInfo method in group.OrderBy(method => method.ToString(), StringComparer.Ordinal))
                    for (int round = 0; round < 24; round++)
                        hash = Hash(hash, method);
                Console.WriteLine($"{type.FullName[30..]}.{group.Key} {hash:x}");
            }
        }
        Vector128<float> four = Vector128.Create(4f), nine = Vector128.Create(9f);
        Console.WriteLine(MathF.Round(Sse.Reciprocal(four)[3] + Sse.ReciprocalSqrt(four)[2] + Sse.ReciprocalScalar(nine, four).ToScalar() + Sse.ReciprocalSqrtScalar(nine, four)[1], 2));
        Console.WriteLine(X86Base.CpuId(1, 0).Edx >> 26 & 1);
        Console.WriteLine($"{Sse2.ShiftRightLogical(Vector128.Create(-1), 40)} {Sse2.Shuffle(Vector128.Create(1, 2, 3, 4), 0b00_01_10_11)}");
    }
}
