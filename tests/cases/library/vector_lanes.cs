// Every vector operation that becomes an instruction, for every lane type, on seeded values and edge cases.
using System;
using System.Linq;
using System.Numerics;
using System.Runtime.Intrinsics;

class Program
{
    static readonly Random random = new(7);
    static readonly double[] edges = [0, -0.0, 1, -1, 2.5, -2.5, 127, 128, 255, 32767, -32768, 3e10, -3e10, double.NaN, double.PositiveInfinity];
    static ulong hash;

    static Vector128<T> Next<T>() where T : INumber<T> => Vector128.Create(Enumerable.Range(0, Vector128<T>.Count)
        .Select(_ => random.Next(2) == 0 ? T.CreateSaturating(edges[random.Next(edges.Length)]) : T.CreateTruncating(random.NextInt64() >> random.Next(64) ^ -random.Next(2))).ToArray());

    // As text, so that one NaN is as good as another.
    static void Mix(params object[] results) { foreach (char c in string.Join(",", results)) hash = hash * 1099511628211 + c; }

    static void Common<T>(Action<Vector128<T>, Vector128<T>> more) where T : INumber<T>
    {
        hash = 0;
        for (int i = 0; i < 12; i++)
        {
            Vector128<T> a = Next<T>(), b = i % 4 == 0 ? a : Next<T>();
            Mix(a + b, a - b, a * b, a * b[0], -a, Vector128.Abs(a), Vector128.Min(a, b), Vector128.Max(a, b), Vector128.Sum(a), Vector128.Dot(a, b));
            Mix((a & b).AsByte(), (a | b).AsByte(), (a ^ b).AsByte(), (~a).AsByte(), Vector128.AndNot(a, b).AsByte(), Vector128.ConditionalSelect(a, b, ~b).AsByte());
            Mix(Vector128.Equals(a, b).AsByte(), Vector128.LessThan(a, b).AsByte(), Vector128.GreaterThanOrEqual(a, b).AsByte(), a == b, a != b);
            Mix(Vector128.LessThanOrEqualAll(a, b), Vector128.GreaterThanAny(a, b), Vector128.EqualsAny(a, b), a.ExtractMostSignificantBits());
            Mix(Vector128.AddSaturate(a, b), Vector128.SubtractSaturate(a, b), a.GetElement(1), a.WithElement(1, b.ToScalar()), Vector128.CreateScalar(a[1]), Vector128.Create(a[0]));
            Mix((a.AsVector() + b.AsVector())[1], Vector.Min(a.AsVector(), b.AsVector())[1]);
            more(a, b);
        }
        Console.WriteLine($"{typeof(T).Name}: {hash:x16}");
    }

    static void Integers<T>(Action<Vector128<T>, Vector128<T>> more) where T : INumber<T> => Common<T>((a, b) =>
    {
        int count = random.Next(70);
        Mix(a << count, a >> count, a >>> count, a << 3, a >> 3, a >>> 3);
        more(a, b);
    });

    static void Main()
    {
        Integers<byte>((a, b) => Mix(Vector128.Shuffle(a, b), Vector128.Shuffle(a, b >> 4), Vector128.Widen(a)));
        Integers<sbyte>((a, b) => Mix(Vector128.Shuffle(a, b), Vector128.Widen(a)));
        Integers<ushort>((a, b) => Mix(Vector128.Narrow(a, b), Vector128.Widen(a), Vector128.Shuffle(a, Vector128.Create(7, 0, 8, 1, 1, 300, 2, (ushort)3))));
        Integers<short>((a, b) => Mix(Vector128.Narrow(a, b), Vector128.Widen(a)));
        Integers<uint>((a, b) => Mix(Vector128.Narrow(a, b), Vector128.Widen(a), Vector128.ConvertToSingle(a)));
        Integers<int>((a, b) => Mix(Vector128.Narrow(a, b), Vector128.Widen(a), Vector128.ConvertToSingle(a), Vector128.Shuffle(a, Vector128.Create(3, -1, 0, 2))));
        Integers<ulong>((a, b) => Mix(Vector128.Narrow(a, b)));
        Integers<long>((a, b) => Mix(Vector128.Narrow(a, b), Vector128.Shuffle(a, Vector128.Create(1L, 0))));
        Common<float>((a, b) => Mix(a / b, Vector128.Sqrt(a), Vector128.Floor(a), Vector128.Ceiling(a), Vector128.ConvertToInt32(a), a.AsVector3() + b.AsVector3(), a.AsVector2() * 2));
        Common<double>((a, b) => Mix(a / b, Vector128.Sqrt(a), Vector128.Floor(a), Vector128.Ceiling(a), Vector128.Narrow(a, b)));
    }
}
