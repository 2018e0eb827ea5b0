using System;
using System.Runtime.CompilerServices;

static class Program
{
    static readonly long Key = Convert.ToInt64(Environment.GetEnvironmentVariable("KEY"), 16);
    static readonly int Half = (int)(Key >> 32);
    static readonly double AsFloat = BitConverter.Int64BitsToDouble(Key);
    static readonly long Written = 0x1122334455667788;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Mix(long value) => ((value ^ Key) + Half + BitConverter.DoubleToInt64Bits(AsFloat)) * 31 ^ Written;

    static void Main()
    {
        long value = 0;
        for (int i = 0; i < 20_000_000; i++) value = Mix(value);
        Console.WriteLine($"{value:x}");
    }
}
