public static class Lib
{
    public static long Sum<T>(T[] items, System.Func<T, int> measure)
    {
        long total = 0;
        for (int turn = 0; turn < 3_000_000; turn++)
            total += measure(items[turn % items.Length]);
        return total;
    }
}
