// Recursion and backtracking.
using System;

Console.WriteLine($"queens {Puzzles.Queens((1 << 14) - 1, 0, 0, 0)}");
Console.WriteLine($"partitions {Puzzles.Partitions(85, 85)}");
Console.WriteLine($"derangements {Puzzles.Derangements([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10], 0)}");

static class Puzzles
{
    public static int Queens(int board, int columns, int left, int right)
    {
        if (columns == board) return 1;
        int count = 0;
        for (int free = board & ~(columns | left | right); free != 0; free &= free - 1)
        {
            int place = free & -free;
            count += Queens(board, columns | place, (left | place) << 1, (right | place) >> 1);
        }
        return count;
    }

    public static long Partitions(int sum, int largest) =>
        sum < 0 ? 0 : sum == 0 || largest == 1 ? 1 : Partitions(sum - largest, largest) + Partitions(sum, largest - 1);

    public static int Derangements(int[] items, int from)
    {
        if (from == items.Length) return 1;
        int count = 0;
        for (int i = from; i < items.Length; i++)
        {
            (items[from], items[i]) = (items[i], items[from]);
            if (items[from] != from) count += Derangements(items, from + 1);
            (items[from], items[i]) = (items[i], items[from]);
        }
        return count;
    }
}
