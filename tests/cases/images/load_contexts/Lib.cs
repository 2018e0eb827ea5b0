public struct Pair
{
#if CHANGED
    public long Padding;
#endif
    public int First, Second;
}

public static class Lib
{
    public static int Calls;

    public static Pair Next() => new Pair { First = ++Calls, Second = System.Runtime.CompilerServices.Unsafe.SizeOf<Pair>() };
}
