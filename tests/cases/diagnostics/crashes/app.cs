using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static unsafe class Crashes
{
    static byte* wild = (byte*)0x4000_0000_0000;
    static nuint size = 100_000;

    [DllImport("libc")] static extern nint strlen(byte* text);
    [DllImport("libc")] static extern void abort();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Crash(string how)
    {
        if (how == "native") strlen(wild);
        if (how == "abort") abort();
        if (how == "unsafe") *wild = 1;
        if (how == "copy") Unsafe.CopyBlock(wild, NativeMemory.Alloc(size), (uint)size);
        Console.WriteLine("survived");
    }

    static void Main(string[] args)
    {
        Crash(args[0]);
        Console.WriteLine("returned");
    }
}
