// Calls every hardware intrinsic, or every method of the vector classes, on seeded random and special operands, and prints a
// hash of the results for each signature. They depend on the processor, so they are compared with `dotnet`'s in the same run.
// Arguments: `hardware` or `portable`, and N to take only each Nth method.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;
using System.Runtime.Intrinsics.X86;
using Arm = System.Runtime.Intrinsics.Arm;

static unsafe class Program
{
    const int Rounds = 16, Widest = 64, Room = 512;
    const BindingFlags Own = BindingFlags.Static | BindingFlags.Public | BindingFlags.DeclaredOnly;
    static readonly byte* memory = (byte*)NativeMemory.AlignedAlloc(Room, Widest), bytes = (byte*)NativeMemory.AlignedAlloc(Widest, Widest);
    static readonly double[] special = [0, -0.0, 0.5, 1.5, -2.5, 3, double.NaN, double.PositiveInfinity, 3e9, -3e9, 1e19, 2147483647.5, 1e-40];
    static readonly Type[] elements =
        [typeof(byte), typeof(sbyte), typeof(short), typeof(ushort), typeof(int), typeof(uint), typeof(long), typeof(ulong), typeof(float), typeof(double)];
    static readonly Type[] sets =
    [
        typeof(X86Base), typeof(Sse), typeof(Sse2), typeof(Sse3), typeof(Ssse3), typeof(Sse41), typeof(Sse42), typeof(Popcnt), typeof(Aes),
        typeof(Pclmulqdq), typeof(Avx), typeof(Avx2), typeof(Bmi1), typeof(Bmi2), typeof(Fma), typeof(Lzcnt), typeof(Avx512F), typeof(Avx512BW),
        typeof(Avx512CD), typeof(Avx512DQ), typeof(Avx512Vbmi),
        typeof(Arm.ArmBase), typeof(Arm.AdvSimd), typeof(Arm.Aes), typeof(Arm.Crc32), typeof(Arm.Dp), typeof(Arm.Rdm), typeof(Arm.Sha1), typeof(Arm.Sha256),
    ];
    static ulong state;

    static ulong Next() => (state = state * 6364136223846793005 + 1442695040888963407) >> 24;

    abstract class Raw
    {
        static readonly Dictionary<Type, Raw> known = [];
        public static Raw Of(Type type) => known.GetValueOrDefault(type) ?? (known[type] = (Raw)Activator.CreateInstance(typeof(Raw<>).MakeGenericType(type)));
        public abstract int Size { get; }
        public abstract object Read();
        public abstract void Write(object value);
    }

    sealed class Raw<T> : Raw where T : unmanaged
    {
        public override int Size => sizeof(T);
        public override object Read() => *(T*)bytes;
        public override void Write(object value) => *(T*)bytes = (T)value;
    }

    static Type Element(Type type) => type.GetElementType() ?? type.GenericTypeArguments.FirstOrDefault() ?? type;

    static void Fill(byte* to, int count, Type element, bool small)
    {
        ulong kind = small ? 0 : Next() % 6;
        int size = element == typeof(void) ? 1 : Raw.Of(element).Size;
        double Float() => Next() % 2 == 0 ? special[Next() % (ulong)special.Length] : (int)Next() / 4096.0;
        for (int i = 0; i < count; i++)
            to[i] = (byte)(ulong)(kind switch
            {
                0 => i % size == 0 ? Next() % 16 : 0,
                1 => i % 8 == 0 ? Next() % 70 : 0,
                2 => new ulong[] { 0, 0x7F, 0x80, 0xFF }[Next() % 4],
                3 => 0UL,
                _ => Next(),
            });
        for (int i = 0; i < count / 4 && element == typeof(float) && kind != 3; i++) ((float*)to)[i] = (float)Float();
        for (int i = 0; i < count / 8 && element == typeof(double) && kind != 3; i++) ((double*)to)[i] = Float();
    }

    static object AnyVector(Type type)
    {
        Fill(bytes, Widest, Element(type), false);
        return Raw.Of(type).Read();
    }

    static ulong Shift(ParameterInfo count)
    {
        var method = (MethodInfo)count.Member;
        int bits = 8 * Math.Min(Raw.Of(Element(method.ReturnType)).Size, Raw.Of(Element(method.GetParameters()[0].ParameterType)).Size);
        return Next() % (ulong)bits + (method.Name.Contains("Right") ? 1UL : 0);
    }

    // `dotnet` crashes if the lane of such a method is out of range.
    static bool TakesTuple(ParameterInfo lane) => ((MethodInfo)lane.Member).GetParameters().Any(other => other.ParameterType.Name.StartsWith("ValueTuple"));

    static object Argument(ParameterInfo parameter, string method)
    {
        Type type = parameter.ParameterType;
        if (type.Name.StartsWith("ValueTuple")) return Activator.CreateInstance(type, [.. type.GenericTypeArguments.Select(AnyVector)]);
        // A count of bits, or a lane, which may be out of range.
        if (type == typeof(byte) && Arm.ArmBase.IsSupported && parameter.Position > 0 && parameter.Name is not ("data" or "value"))
            return (byte)(method.StartsWith("Shift") ? Shift(parameter) : Next() % (Next() % 2 == 0 || TakesTuple(parameter) ? 2UL : 17));
        if (type.IsPointer)
        {
            Fill(memory, method.StartsWith("Gather") ? Room : Widest, Element(type), false);
            return Pointer.Box(memory, type);
        }
        if (type == typeof(FloatRoundingMode)) return (FloatRoundingMode)(8 + Next() % 4);
        if (type == typeof(FloatComparisonMode)) return (FloatComparisonMode)(Next() % 32);
        if (parameter.Name == "scale") return (byte)(1 << (int)(Next() % 4));
        bool isSmall = parameter.Name is "index" && method.StartsWith("Gather") || method is "ShuffleNative" && parameter.Position == 1
            || parameter.Name is "control" && (method.StartsWith("Range") || method.StartsWith("GetMantissa"));
        Fill(bytes, Widest, Element(type), isSmall);
        // What an index beyond the vector gives is not specified.
        for (int i = 0; i < Widest && method is "ShuffleNative" && isSmall; i++) bytes[i] &= (byte)(Raw.Of(type).Size / Raw.Of(Element(type)).Size - 1);
        // An ordinary blend looks at each byte, and one of AVX-512 at each lane. `dotnet` may use either.
        for (int i = 0; i < Widest && method is "BlendVariable" && parameter.Position == 2; i++) bytes[i] = (byte)((sbyte)bytes[i | Raw.Of(Element(type)).Size - 1] >> 7);
        return Raw.Of(type).Read();
    }

    static ulong Mix(ulong hash, object result)
    {
        if (result is System.Runtime.CompilerServices.ITuple tuple) return Enumerable.Range(0, tuple.Length).Aggregate(hash, (sum, index) => Mix(sum, tuple[index]));
        new Span<byte>(bytes, Widest).Clear();
        if (result == null) Buffer.MemoryCopy(memory, bytes, Widest, Widest);
        else Raw.Of(result.GetType()).Write(result);
        // Which NaN an operation gives is not specified.
        Type element = result == null ? null : Element(result.GetType());
        for (int i = 0; i < Widest / 4 && element == typeof(float); i++) if (float.IsNaN(((float*)bytes)[i])) ((int*)bytes)[i] = -1;
        for (int i = 0; i < Widest / 8 && element == typeof(double); i++) if (double.IsNaN(((double*)bytes)[i])) ((long*)bytes)[i] = -1;
        for (int i = 0; i < Widest / 8; i++) hash = BitOperations.RotateLeft((hash ^ ((ulong*)bytes)[i]) * 1099511628211, 29);
        return hash;
    }

    static void Try(MethodInfo method)
    {
        ulong hash = state = 1;
        new Span<byte>(memory, Room).Clear();
        for (int round = 0; round < Rounds; round++)
        {
            object[] arguments = [.. method.GetParameters().Select(parameter => Argument(parameter, method.Name))];
            if (round % 4 == 3 && arguments.Length == 2 && arguments[0].GetType() == arguments[1].GetType() && method.Name != "ShuffleNative") arguments[1] = arguments[0];
            try { hash = Mix(hash, method.Invoke(null, BindingFlags.DoNotWrapExceptions, null, arguments, null)); }
            catch (ArithmeticException) { hash = Mix(hash, 1); }
            catch (ArgumentException) { hash = Mix(hash, 2); }
        }
        Console.WriteLine($"{method.DeclaringType} {method} {hash:x}".Replace("System.Runtime.Intrinsics.", "").Replace("System.", ""));
    }

    static IEnumerable<MethodInfo> Sorted(Type type) => type.GetMethods(Own).OrderBy(method => method.ToString(), StringComparer.Ordinal);

    static IEnumerable<MethodInfo> Intrinsics() =>
        from set in sets
        from type in set.GetNestedTypes().OrderBy(nested => nested.Name, StringComparer.Ordinal).Prepend(set)
        let isSupported = type.GetProperty("IsSupported", Own).GetMethod
        from method in (bool)isSupported.Invoke(null, null) ? Sorted(type) : [isSupported]
        where method.Name != "CpuId"
        select method;

    static bool IsPlain(Type type) => type.IsPrimitive || type.IsPointer || type.Name.StartsWith("Vector") && type.IsGenericType && (Arm.AdvSimd.IsSupported || !type.Name.StartsWith("Vector64"));

    static IEnumerable<MethodInfo> Portable()
    {
        var ofClasses =
            from type in new[] { typeof(Vector64), typeof(Vector128), typeof(Vector256), typeof(Vector512), typeof(Vector) }
            from method in Sorted(type)
            where method.GetGenericArguments().Length < 2
            from each in method.IsGenericMethod ? elements.Select(element => method.MakeGenericMethod(element)) : [method]
            select each;
        var ofStructs =
            from type in new[] { typeof(Vector64<>), typeof(Vector128<>), typeof(Vector256<>), typeof(Vector512<>), typeof(Vector<>) }
            from element in elements
            from method in Sorted(type.MakeGenericType(element))
            select method;
        return ofClasses.Concat(ofStructs).Where(method => method.GetParameters().All(parameter => IsPlain(parameter.ParameterType)) && IsSpecified(method));
    }

    // Not so: the other lanes of an unsafe one, a clamp between bounds that are the wrong way round, what a native conversion
    // gives out of range where it is no instruction, and the order of a sum of floats where its IL has another than `dotnet`'s compiler.
    // On arm64 the IL of a native minimum, which reflection calls, treats a NaN otherwise than the instruction.
    static bool IsSpecified(MethodInfo method) => !method.Name.EndsWith("Unsafe") && !method.Name.StartsWith("Clamp")
        && !(method.Name is "MinNative" or "MaxNative" && Arm.AdvSimd.IsSupported)
        && (method.Name != "ConvertToInt64Native" || Avx512F.IsSupported || Arm.AdvSimd.IsSupported)
        && !(method.Name is "Sum" or "Dot" && Type.GetTypeCode(method.ReturnType) >= TypeCode.Single && (method.DeclaringType == typeof(Vector) || !Sse.IsSupported));

    static void Main(string[] args)
    {
        AppContext.SetSwitch("Switch.System.Reflection.ForceInterpretedInvoke", true);
        Console.WriteLine($"{Vector64.IsHardwareAccelerated} {Vector128.IsHardwareAccelerated} {Vector256.IsHardwareAccelerated} {Vector512.IsHardwareAccelerated} {Vector<byte>.Count}");
        foreach (MethodInfo method in (args[0] == "hardware" ? Intrinsics() : Portable()).Where((_, index) => index % int.Parse(args[1]) == 0))
            Try(method);
    }
}
