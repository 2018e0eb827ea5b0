// System.Numerics' structs, whose lanes are read and written one at a time as well as together, cold and hot.
using System;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;

static class Program
{
    struct Body { public byte Tag; public Vector4 Place; public Quaternion Turn; }

    static float Lanes(int n)
    {
        var v = new Vector4(n, 2, 3, 4);
        v.Y += v.W;
        v *= 2;
        v.Z = -v.X;
        v[n & 3] += 1;
        var flat = new Vector3(v.X, v.Y, v.Z) + new Vector3(new Vector2(v.W, 1) * 3, 5);
        return Vector3.Dot(flat, Vector3.Cross(Vector3.UnitX, new Vector3(0, 1, 2))) + new Vector4(flat, 7).W;
    }

    static long Pieces(int n)
    {
        var v = Vector128.Create(n, -2, 3, -4);
        Unsafe.Add(ref Unsafe.As<Vector128<int>, short>(ref v), 5) = (short)-n;
        Unsafe.Add(ref Unsafe.As<Vector128<int>, byte>(ref v), 1) = 0x80;
        v += Vector128<int>.One;
        return Unsafe.Add(ref Unsafe.As<Vector128<int>, sbyte>(ref v), 1) + Unsafe.Add(ref Unsafe.As<Vector128<int>, ushort>(ref v), 3)
            + Unsafe.Add(ref Unsafe.As<Vector128<int>, long>(ref v), 1) + Unsafe.Add(ref Unsafe.As<Vector128<int>, short>(ref v), 7);
    }

    static float Transforms(int n)
    {
        var m = Matrix4x4.CreateScale(2) * Matrix4x4.CreateTranslation(n & 7, 1, 2);
        m.M12 = 3;
        var body = new Body { Tag = 1, Place = Vector4.Transform(new Vector4(1, 2, 3, 1), m), Turn = new Quaternion(0, 0, 1, 0) };
        object boxed = body;
        var plane = new Plane(Vector3.Transform(Vector3.One, ((Body)boxed).Turn), 4);
        return Plane.Dot(plane, body.Place) + plane.Normal.Y + Matrix4x4.Transpose(m).M21;
    }

    // Rounding the product first would give 0.
    static double Fused(int n)
    {
        double wide = 1 + Math.ScaleB(1, -30 - (n & 1));
        float narrow = 1 + MathF.ScaleB(1, -13);
        return Math.ScaleB(Math.FusedMultiplyAdd(wide, wide, -(wide * wide)), 62)
            + Math.ScaleB(Vector128.FusedMultiplyAdd(Vector128.Create(wide), Vector128.Create(wide), Vector128.Create(-(wide * wide)))[1], 62)
            + MathF.ScaleB(Vector4.FusedMultiplyAdd(new(narrow), new(narrow), new(-(narrow * narrow))).Z, 26)
            + Vector128.Sum(Vector128.Round(Vector128.Create(0.5f, 1.5f, 2.5f, -3.5f)));
    }

    [StructLayout(LayoutKind.Explicit)]
    struct Union { [FieldOffset(0)] public Vector4 Floats; [FieldOffset(4)] public int Second; }

    static int Overlap(int n) => new Union { Floats = new Vector4(n & 3) + Vector4.One }.Second >> 20;

    static void Main()
    {
        foreach (int turns in new[] { 3, 30_000 })
        {
            (double lanes, long pieces, double transforms, double fused, long overlap) = (0, 0, 0, 0, 0);
            for (int n = 0; n < turns; n++)
            {
                lanes += Lanes(n);
                pieces += Pieces(n);
                transforms += Transforms(n);
                fused += Fused(n);
                overlap += Overlap(n);
            }
            Console.WriteLine($"{lanes} {pieces} {transforms} {fused} {overlap}");
        }
    }
}
