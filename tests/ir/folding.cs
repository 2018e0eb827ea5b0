// Type tests, boxes and hardware checks fold in specialized code, and dead branches leave nothing.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics.X86;

[Flags] enum Color { Red = 1, Green = 2 }

static class Snapshot
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int ByType<T>(T value) => typeof(T) == typeof(int) ? (int)(object)value + 1 : value.ToString().Length;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int ThroughInterface<T>(T value) => value is IEquatable<T> ? ((IEquatable<T>)value).Equals(default) ? 1 : 2 : 3;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static bool HasFlag(Color color) => color.HasFlag(Color.Green);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static uint Hardware(uint x) => Sse42.IsSupported ? Sse42.Crc32(0, x) : x * 8;
}

class Program
{
    static void Main()
    {
        Snapshot.ByType(1);
        Snapshot.ThroughInterface(2L);
        Snapshot.HasFlag(Color.Red);
        Snapshot.Hardware(3);
    }
}
