// What a method has in its variables and on its evaluation stack is there again after each await.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Threading.Tasks;

struct Wide(string name, long first)
{
    public string Name = name;
    public long First = first, Second = first * 2;
    public override string ToString() => $"{Name} {First} {Second}";

    public async Task<long> Grow()
    {
        First += await Program.Later(1);
        return First;
    }
}

class Box<T>(T value)
{
    public async ValueTask<(T, U)> With<U>(U other) => (await Program.Later(value), await Program.Later(other));
    public virtual async Task<string> Describe() => $"box {await Program.Later(value)}";
}

class Crate() : Box<int>(3)
{
    public override async Task<string> Describe() => "crate of " + await base.Describe();
}

static class Program
{
    public static async Task<T> Later<T>(T value)
    {
        await Task.Yield();
        return value;
    }

    static async ValueTask<T> Maybe<T>(T value, bool waits) => waits ? await Later(value).ConfigureAwait(false) : value;

    static string Join(int a, double b, string c, Wide d, float e, long f, byte g) => $"{a} {b} {c} {d} {e} {f} {g}";

    static async Task<string> Stack(int a, float e) =>
        Join(a + 1, Math.Sqrt(a), a.ToString(), new Wide("w", await Later(5L)), e * 2, (a << 3) + await Later(7L), await Later((byte)200));

    static async Task<int> Depth(int left) => left == 0 ? await Later(0) : 1 + await Depth(left - 1);

    static async IAsyncEnumerable<int> Squares(int count)
    {
        for (int each = 0; each < count; each++) yield return await Maybe(each * each, each % 2 == 0);
    }

    static async Task Main()
    {
        Console.WriteLine(await Stack(16, 1.25f));
        var wide = new Wide("copy", 4);
        Console.WriteLine($"{await wide.Grow()} {wide}");
        Console.WriteLine($"{await new Box<string>("s").With(2.5m)} {await new Box<Wide>(wide).With<int?>(null)}");
        Console.WriteLine(await ((Box<int>)new Crate()).Describe());
        Console.WriteLine($"{await Later(new Vector4(1, 2, 3, 4))} {await Later((true, 'c'))} {await Later(DayOfWeek.Friday)} {await Later((short)-2)}");
        Console.WriteLine(await Depth(500));

        var squares = new List<int>();
        await foreach (int square in Squares(6)) squares.Add(square);
        Console.WriteLine(string.Join(" ", squares));

        long sum = 0;
        double half = 0;
        for (int turn = 0; turn < 200_000; turn++)
        {
            switch (turn % 3)
            {
                case 0: sum += await Maybe(turn, turn % 999 == 0); break;
                case 1: half += await Maybe(0.5, turn % 1000 == 1).ConfigureAwait(false); break;
                default: sum -= (await Maybe("ab", false)).Length; break;
            }
        }
        Console.WriteLine($"{sum} {half}");
        Console.WriteLine((await Task.WhenAll(Enumerable.Range(1, 50).Select(async each => each * await Later(each)))).Sum());

        try { await ((Box<int>)null).With(1); }
        catch (NullReferenceException) { Console.WriteLine("no receiver"); }
    }
}
