public static class Lib
{
#if LATE
    public static int Twice(int value) => 2 * value;
#else
    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
    public static int Next(int value) => value + 1;
    static Lib() => System.Console.WriteLine("initialized");
#endif
}
