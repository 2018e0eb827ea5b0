// Wide structs, short moves and comparisons with literals are expanded in place once they are hot.
using System;
using System.Numerics;
using System.Runtime.CompilerServices;

struct Inner { public string Name; public long A, B; public double C, D; public int E; public object F; }
struct Wide { public short Tag; public Inner Inner; public float G; public Wide Next(int i) { var w = this; w.Inner.A += i; w.Tag++; w.Inner.F = i; return w; } }
class Holder { public Wide Wide; }

static class Program
{
    static int Classify(string s) =>
        (s == "" ? 1 : 0) + (s == "a" ? 2 : 0) + ("ab" == s ? 4 : 0) + ("abc".Equals(s) ? 8 : 0) + (s != "\uffff\u8000xy\ud800" ? 0 : 16)
        + (string.Equals(s, "sixteen letters!") ? 32 : 0) + (s == "seventeen letters" ? 64 : 0) + ("abc".Equals((object)s) ? 128 : 0);

    static int Receiver(string s) { try { return s.Equals("a") ? 1 : 2; } catch (NullReferenceException) { return 3; } }

    static void Moves(byte[] b)
    {
        Span<byte> all = b;
        all[..3].CopyTo(all[1..]); all.Slice(2, 7).CopyTo(all); all[..13].CopyTo(all[5..]); all.Slice(9, 33).CopyTo(all[8..]);
        all[..64].CopyTo(all[3..]); Unsafe.CopyBlockUnaligned(ref b[70], ref b[1], 6); Unsafe.CopyBlock(ref b[79], ref b[2], 1);
    }

    static void Main()
    {
        string[] texts = [null, "", "a", "b", "ab", "aB", "abc", "abd", "bbc", "\uffff\u8000xy\ud800", "\uffff\u8000xy\ud801",
            "sixteen letters!", "sixteen letters?", "sixteen_letters!", "seventeen letters"];
        texts = Array.ConvertAll(texts, text => text is null ? null : new string(text.ToCharArray()));
        var (wides, holder, bytes, chars) = (new Wide[7], new Holder(), new byte[80], new char[9]);
        var (turn, total) = (Matrix4x4.CreateTranslation(1, 2, 3), Matrix4x4.Identity);
        var (classes, moved, wide) = (0L, 0L, new Wide { Inner = { Name = "w", C = 1.5 }, G = 2 });
        GC.Collect();
        for (int i = 0; i < 60_000; i++)
        {
            classes = classes * 31 + Classify(texts[i % texts.Length]) + Receiver(texts[i % 1000 == 0 ? 0 : 1 + i % 3]);
            bytes[i % 64] = (byte)i;
            Moves(bytes);
            "hello".CopyTo(chars.AsSpan(i % 5));
            moved = moved * 31 + bytes[i % 80] + chars[i % 9];
            wide = wide.Next(i);
            (wides[i % 7], holder.Wide) = (holder.Wide, wide);
            if (i % 20_000 == 19_999) { GC.Collect(0); wide.Inner.Name += i; }
            total *= turn;
            total.M12 = -total.M12;
        }
        Console.WriteLine($"{classes} {moved} {total.Translation} {total[3, 1]}");
        foreach (var w in wides) Console.WriteLine($"{w.Tag} {w.Inner.Name} {w.Inner.A} {w.Inner.C} {w.Inner.F} {w.G}");
    }
}
