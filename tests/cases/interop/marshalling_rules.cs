// The corners of run-time marshalling: what is copied, in which direction, and what is refused.
using System;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;
using System.Text;
using static System.Runtime.InteropServices.UnmanagedType;

[StructLayout(LayoutKind.Sequential)] class Plain { public int First = 1; }
[StructLayout(LayoutKind.Sequential)] class PlainChild : Plain { public int Second = 2; }
[StructLayout(LayoutKind.Sequential)] class FlaggedChild : Plain { public bool Flag = true, Last = true; }
[StructLayout(LayoutKind.Sequential)] class Flagged { public bool Flag = true; }
[StructLayout(LayoutKind.Sequential)] class Named : Flagged { public int Number = 5; public string Name = "n"; }
[StructLayout(LayoutKind.Sequential)] abstract class Abstract { public bool Flag = true; }
[StructLayout(LayoutKind.Sequential)] class Concrete : Abstract { public int Number = 6; }
class Automatic : Flagged { public int Number = 7; }
struct Holder { public byte Tag; public Flagged Inner; }
struct Gaps { public byte Tag; public bool Flag; public byte Last; }
struct Nested { public byte Tag; public Gaps Gaps; [MarshalAs(ByValArray, SizeConst = 2)] public Gaps[] More; }
struct Letters { [MarshalAs(ByValArray, SizeConst = 4)] public char[] Text; public int After; }
struct Grid { [MarshalAs(ByValArray, SizeConst = 4)] public short[,] Cells; }
struct Cut { [MarshalAs(ByValTStr, SizeConst = 4)] public string Text; }
struct NoRoom { [MarshalAs(ByValArray, SizeConst = 0)] public int[] Numbers; }
struct Money { public byte Tag; public decimal Amount; }
struct Price { [MarshalAs(Currency)] public decimal Amount; }
struct Dated { public DateTime When; }
struct Loose { public int[] Numbers; }
struct Building { public StringBuilder Text; }
struct Anything { public object Value; }
struct Calling { public Delegate Any; }
struct Texts { [MarshalAs(ByValArray, SizeConst = 2, ArraySubType = LPUTF8Str)] public string[] Items; }
struct Objects { [MarshalAs(ByValArray, SizeConst = 2)] public Plain[] Items; }
struct Amounts { [MarshalAs(ByValArray, SizeConst = 2, ArraySubType = Currency)] public decimal[] Items; }
struct Shorts { [MarshalAs(ByValArray, SizeConst = 2, ArraySubType = I2)] public bool[] Items; }
struct Variant { [MarshalAs(VariantBool)] public bool Flag; }
struct Fixed { public bool Flag; public unsafe fixed byte Bytes[6]; }
struct FixedLetters { public unsafe fixed char Text[4]; }
struct FixedFlags { public unsafe fixed bool Flags[8]; }
struct Identified { [MarshalAs(LPStruct)] public Guid Id; }
[StructLayout(LayoutKind.Sequential, CharSet = CharSet.Auto)] struct AutoText { public char Letter; }
[StructLayout(LayoutKind.Sequential, Size = 13)] struct Padded { public bool Flag; }
[StructLayout(LayoutKind.Sequential, Pack = 1)] struct Packed { [MarshalAs(U1)] public bool Flag; public int Number; }
[StructLayout(LayoutKind.Sequential, Pack = 1)] struct PackedBytes { public byte Flag; public int Number; }
struct Generic<T> { public T Value; }

unsafe class Program
{
    const string C = "libc";
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Read(byte[] to, Plain from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Read(byte[] to, Flagged from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Read(byte[] to, Abstract from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Read(byte[] to, char[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Read(byte[] to, Gaps[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Read(byte[] to, ref Gaps from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Write(Plain to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Write([Out] Flagged to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Write([In, Out] char[] to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Write(Guid[] to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Write(decimal[] to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Write(int[,] to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Write(StringBuilder to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint WriteWide([MarshalAs(LPWStr)] StringBuilder to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Write([Out, MarshalAs(LPStr)] string to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Write([In, Out, MarshalAs(LPStruct)] Guid to, byte[] from, nint size);
    [DllImport(C, EntryPoint = "memset")] [return: MarshalAs(LPStruct)] static extern Guid IdAt(Guid* at, int value, nint size);
    [DllImport(C, EntryPoint = "memset")] [return: MarshalAs(LPStruct)] static extern decimal AmountAt(decimal* at, int value, nint size);
    [DllImport(C, EntryPoint = "memcpy")] static extern nint Point([MarshalAs(LPStruct)] out Guid to, in nint from, nint size);
    [DllImport(C, EntryPoint = "labs")] static extern nint Replace(ref Flagged value);
    [DllImport(C, EntryPoint = "labs")] static extern nint Replace(ref Plain value);
    [DllImport(C, EntryPoint = "labs")] static extern nint Wide([In, Out, MarshalAs(LPWStr)] string text);
    [DllImport(C, EntryPoint = "labs")] static extern nint Jagged(int[][] numbers);
    [DllImport(C, EntryPoint = "labs")] static extern nint Vectors(ref Vector128<int> vector);
    [DllImport(C, EntryPoint = "labs")] static extern nint Vectors(Vector128<int>[] vector);
    [DllImport(C, EntryPoint = "labs")] static extern nint Vectors(Vector64<int> vector);
    [DllImport(C, EntryPoint = "labs")] static extern nint Optional(int? number);
    [DllImport(C, EntryPoint = "labs")] static extern nint Spans(Span<int> numbers);
    [DllImport(C, EntryPoint = "labs")] static extern nint Generics(Generic<long> value);
    [DllImport(C, EntryPoint = "labs")] static extern nint Generics(Generic<bool>[] values);
    [DllImport(C, EntryPoint = "labs")] static extern nint Huge(ref Int128 number);
    [DllImport(C, EntryPoint = "labs")] static extern nint Pay([MarshalAs(Currency)] decimal amount);
    [DllImport(C, EntryPoint = "labs")] [return: MarshalAs(Currency)] static extern decimal Paid(nint amount);
    [DllImport(C, EntryPoint = "labs")] static extern nint AnyDelegate(Delegate callback);
    [DllImport(C, EntryPoint = "labs")] static extern nint Handles(SafeHandle[] handles);
    [DllImport(C, EntryPoint = "labs")] static extern nint Sized([MarshalAs(LPArray, SizeParamIndex = 5)] int[] numbers);
    [DllImport(C, EntryPoint = "labs", PreserveSig = false)] static extern void Fails(long code);
    [DllImport(C, EntryPoint = "labs"), LCIDConversion(0)] static extern nint Locale();
    [DllImport(C, EntryPoint = "labs", CallingConvention = CallingConvention.FastCall)] static extern nint Fast(nint value);
    [DllImport(C, EntryPoint = "labs", CallingConvention = CallingConvention.ThisCall)] static extern nint This(nint value);
    [DllImport(C, EntryPoint = "#1")] static extern nint Ordinal();

    [DllImport(C, EntryPoint = "qsort")] static extern void Sort(int[] items, nint count, nint size, TakesHandles compare);

    delegate int TakesHandles(SafeHandle left, SafeHandle right);
    delegate void TakesOutText([In, Out, MarshalAs(LPWStr)] string text);
    delegate void TakesPacked(Packed value, int after);
    delegate Packed GivesPacked();
    delegate void TakesBuilder(StringBuilder text);
    delegate void TakesLetters([In, Out, MarshalAs(LPArray, SizeConst = 4)] char[] text);
    delegate void TakesGaps(out Gaps gaps);
    delegate void TakesNumbers([MarshalAs(LPArray, SizeConst = 2)] int[] numbers);
    delegate void TakesPlain(Plain plain);
    delegate nint Echo([MarshalAs(BStr)] ref string text);

    [UnmanagedCallersOnly] static void Print(PackedBytes value, int after) => Console.Write($"{value.Flag} {value.Number} {after} ");
    [UnmanagedCallersOnly] static PackedBytes Make() => new() { Flag = 1, Number = 77 };
    [UnmanagedCallersOnly] static nint Shorten(int** text) => --(*text)[-1];

    static void Show(string what, Func<object> call)
    {
        try { Console.WriteLine($"{what}: {call()}"); }
        catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}"); }
    }

    static string Bytes(int size, Action<byte[]> fill)
    {
        var bytes = new byte[size + 16];
        Array.Fill(bytes, (byte)0xEE);
        fill(bytes);
        return Convert.ToHexString(bytes, 0, size);
    }

    static string Stored(object value) => Bytes(Marshal.SizeOf(value), bytes => { fixed (byte* at = bytes) Marshal.StructureToPtr(value, (nint)at, false); });

    static T Loaded<T>(params byte[] bytes) { fixed (byte* at = bytes) return Marshal.PtrToStructure<T>((nint)at); }

    static string CalledBack<T>(T callback, params byte[] bytes)
    {
        fixed (byte* at = bytes) ((delegate* unmanaged<byte*, void>)Marshal.GetFunctionPointerForDelegate(callback))(at);
        GC.KeepAlive(callback);
        return Convert.ToHexString(bytes);
    }

    static void Classes()
    {
        Show("blittable child", () => Bytes(8, to => Read(to, new PlainChild(), 8)));
        Show("converted child of blittable", () => Bytes(12, to => Read(to, new FlaggedChild(), 12)));
        Show("and back", () => { var child = new FlaggedChild(); Write(child, [9, 0, 0, 0, 0, 0, 0, 0, 8], 9); return $"{child.First} {child.Flag} {child.Last}"; });
        Show("blittable child back", () => { var child = new PlainChild(); Write(child, [9, 0, 0, 0, 8], 5); return $"{child.First} {child.Second}"; });
        Show("child with a string", () => Bytes(8, to => Read(to, new Named(), 8)));
        Show("out only", () => { var child = new Named(); Write(child, [0, 0, 0, 0, 8], 5); return $"{child.Flag} {child.Number} {child.Name ?? "null"}"; });
        Show("abstract base", () => Bytes(8, to => Read(to, new Concrete(), 8)));
        Show("child with automatic layout", () => Bytes(4, to => Read(to, new Automatic(), 4)));
        Show("child by reference", () => { Flagged value = new Named(); Replace(ref value); return $"{value.GetType()} {value.Flag}"; });
        Show("blittable child by reference", () => { Plain value = new PlainChild(); Replace(ref value); return $"{value.GetType()} {value.First}"; });
        Show("child in a field", () => Stored(new Holder { Tag = 1, Inner = new Named() }));
        Show("class in a callback", () => CalledBack<TakesPlain>(plain => plain.First++, 1, 0, 0, 0));
    }

    static void Structs()
    {
        var gaps = new Gaps { Tag = 1, Flag = true, Last = 2 };
        Show("nested gaps", () => Stored(new Nested { Tag = 3, Gaps = gaps, More = [gaps, gaps] }));
        Show("gaps by reference", () => Bytes(12, to => Read(to, ref gaps, 12)));
        Show("gaps in an array", () => Bytes(12, to => Read(to, new[] { gaps }, 12)));
        Show("gaps from a callback", () => CalledBack<TakesGaps>((out Gaps value) => value = gaps, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9));
        Show("stated size", () => Stored(new Padded { Flag = true }));
        Show("letters", () => Stored(new Letters { Text = "abcde".ToCharArray(), After = 1 }));
        Show("wide letters", () => Stored(new Letters { Text = "éb\0\0".ToCharArray(), After = 1 }));
        Show("few letters", () => Stored(new Letters { Text = ['a'] }));
        Show("letters back", () => string.Join(",", Array.ConvertAll(Loaded<Letters>(0xC3, 0xA9, 0xFF, 0x41, 0, 0, 0, 0).Text, letter => (int)letter)));
        Show("grid back", () => string.Join(",", System.Linq.Enumerable.Cast<short>(Loaded<Grid>(1, 0, 2, 0, 3, 0, 4, 0).Cells)));
        Show("cut text", () => Stored(new Cut { Text = "abcdef" }) + " " + Stored(new Cut { Text = "abé" }));
        Show("text too long", () => Stored(new Cut { Text = "ééé" }));
        Show("decimal", () => Stored(new Money { Tag = 1, Amount = 1.5m }));
        Show("fixed buffer", () => { var value = new Fixed(); value.Bytes[0] = 1; value.Bytes[5] = 6; return Stored(value); });
        Show("fixed letters", () => { var value = new FixedLetters(); value.Text[0] = 'a'; value.Text[1] = 'b'; return Stored(value); });
        Show("fixed flags", () => { var value = new FixedFlags(); value.Flags[0] = value.Flags[5] = true; return Stored(value); });
        Type[] types =
        [
            typeof(NoRoom), typeof(Price), typeof(Dated), typeof(Loose), typeof(Building), typeof(Anything), typeof(Calling),
            typeof(Texts), typeof(Objects), typeof(Amounts), typeof(Shorts), typeof(Variant), typeof(Identified), typeof(AutoText), typeof(char), typeof(bool),
            typeof(void), typeof(DayOfWeek), typeof(DateTime), typeof(string), typeof(Automatic),
        ];
        foreach (Type type in types) Show("size of " + type.Name, () => Marshal.SizeOf(type));
        Show("a field that is refused", () => { Marshal.StructureToPtr(new Loose(), Marshal.AllocHGlobal(8), false); return "stored"; });

        var print = Marshal.GetDelegateForFunctionPointer<TakesPacked>((nint)(delegate* unmanaged<PackedBytes, int, void>)&Print);
        Show("packed by value", () => { print(new Packed { Flag = true, Number = 66 }, 5); return ""; });
        Show("packed result", () => Marshal.GetDelegateForFunctionPointer<GivesPacked>((nint)(delegate* unmanaged<PackedBytes>)&Make)().Number);
    }

    static void Parameters()
    {
        Show("letters grow", () => Bytes(6, to => Read(to, "€€".ToCharArray(), 6)));
        Show("letters shrink", () => { var text = "....".ToCharArray(); Write(text, "é!"u8.ToArray(), 3); return new string(text); });
        Show("letters in a callback", () => CalledBack<TakesLetters>(text => text[2] = text[0], 65, 66, 67, 68));
        Show("numbers in a callback", () => CalledBack<TakesNumbers>(numbers => numbers[1]++, 1, 0, 0, 0, 2, 0, 0, 0));
        Show("array of structs", () => { var ids = new Guid[1]; Write(ids, [1], 1); return ids[0]; });
        Show("array of decimals", () => { var amounts = new decimal[1]; Write(amounts, [0, 0, 0, 0, 0, 0, 0, 0, 5], 9); return amounts[0]; });
        Show("grid", () => { var cells = new int[1, 1]; Write(cells, [1], 1); return cells[0, 0]; });
        Show("builder", () => { var text = new StringBuilder("abc", 4); Write(text, "wxyz\0"u8.ToArray(), 5); return $"{text} {text.Capacity}"; });
        Show("wide builder", () => { var text = new StringBuilder("abc", 9); WriteWide(text, [65, 0, 0, 0], 4); return $"{text} {text.Capacity}"; });
        Show("builder in a callback", () => CalledBack<TakesBuilder>(text => Console.Write($"{text.Replace('A', 'Z')} {text.Capacity} "), 65, 66, 0, 9, 9, 9, 9, 9));
        Show("out string", () => { string text = new('a', 2); Write(text, [65], 1); return text; });
        Show("in and out wide string", () => Wide(null));
        Show("Guid by pointer", () => { var id = Guid.Empty; Write(id, [1], 1); return id; });
        var stored = (Guid*)NativeMemory.AllocZeroed(2, 16);
        stored[0] = stored[1] = Guid.AllBitsSet;
        Show("Guid pointer out", () => { var own = (Guid*)NativeMemory.Alloc(16); *own = Guid.AllBitsSet; Point(out Guid id, (nint)own, 8); return id; });
        Show("Guid as a result", () => IdAt(stored, 0, 0));
        Show("null decimal", () => AmountAt(null, 0, 0));
        Show("odd BSTR", () =>
        {
            var shorten = Marshal.GetDelegateForFunctionPointer<Echo>((nint)(delegate* unmanaged<int**, nint>)&Shorten);
            string text = "abc";
            return $"{shorten(ref text)} {text} {shorten(ref text)} {text}";
        });
        Show("jagged", () => Jagged(null));
        Show("vector by reference", () => { var vector = Vector128<int>.One; return Vectors(ref vector) != 0; });
        Show("array of vectors", () => Vectors(null));
        Show("small vector", () => Vectors(Vector64<int>.Zero));
        Show("nullable", () => Optional(1));
        Show("span", () => Spans(default));
        Show("generic", () => Generics(new Generic<long> { Value = -3 }));
        Show("generic array", () => Generics(null));
        Show("Int128 by reference", () => { Int128 number = 1; return Huge(ref number) != 0; });
        Show("currency", () => Pay(1.5m));
        Show("currency result", () => Paid(15000));
        Show("any delegate", () => AnyDelegate(new Action(() => { })) != 0);
        Show("generic delegate", () => AnyDelegate(new Func<int>(() => 1)) != 0);
        Show("callback with a handle", () => { int[] items = [2, 1]; Sort(items, 2, 4, (_, _) => 0); return ""; });
        Show("out string in a callback", () => CalledBack<TakesOutText>(text => Console.Write(text + " "), 65, 0, 0, 0));
        Show("array of handles", () => Handles(null));
        Show("size from nowhere", () => Sized(null));
        Show("HRESULT", () => { Fails(0x80131509); return ""; });
        Show("locale", () => Locale());
        Show("fastcall", () => Fast(-1));
        Show("thiscall", () => This(-1));
        Show("ordinal", () => Ordinal());
    }

    static void Main()
    {
        Classes();
        Structs();
        Parameters();
    }
}
