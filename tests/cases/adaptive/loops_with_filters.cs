// A frame whose method has a filter moves between tiers in a loop. The filter sees and changes its variables wherever it is.
using System;
using System.Runtime.CompilerServices;

class Program
{
    class Step { public virtual int Of(int i) => i == 70_000 || i == 90_001 ? throw new FormatException() : i & 3; }
    sealed class Other : Step { public override int Of(int i) => i == 120_000 ? throw new FormatException() : 1; }
    struct Wide { public long A, B, C, D, E, F, G, H; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Run(int turns, string name)
    {
        Step step = new();
        long sum = 0, seen = 0;
        int filtered = 0;
        for (int i = 0; i < turns; i++)
        {
            if (i == 100_000) step = new Other();
            try { sum += step.Of(i); }
            catch (FormatException) when ((seen += sum + i) > 0 && ++filtered > 0 && name.Length > 0) { sum++; }
        }
        return $"{name}: {sum} {seen} {filtered}";
    }

    // A large argument is handed on without a copy only where it is not needed again.
    [MethodImpl(MethodImplOptions.NoInlining)] static long Spoil(Wide wide) => wide.A++ + wide.H--;
    [MethodImpl(MethodImplOptions.NoInlining)] static long Twice(Wide wide) => Spoil(wide) + Spoil(wide);
    [MethodImpl(MethodImplOptions.NoInlining)] static long Looping(Wide wide) { long sum = 0; for (int i = 0; i < 3; i++) sum += Spoil(wide); return sum; }

    static void Main()
    {
        Console.WriteLine(Run(150_000, "long"));
        for (int i = 0; i < 2000; i++) Run(20, "short");
        Console.WriteLine(Run(150_000, "again"));
        var wide = new Wide { A = 1, B = 0, C = 0, D = 0, E = 0, F = 0, G = 0, H = 10 };
        long total = 0;
        for (int i = 0; i < 20_000; i++) total += Twice(wide) + Looping(wide);
        Console.WriteLine($"{total} {wide.A}");
    }
}
