// AsAny chooses a conversion from the object's own class, and ArrayWithOffset passes the rest of an array.
using System;
using System.Runtime.InteropServices;
using System.Text;

[StructLayout(LayoutKind.Sequential)] class Pair { public int Number = 7; public bool Flag = true; }

unsafe class Program
{
    const UnmanagedType Any = UnmanagedType.AsAny;
    [DllImport("libc", EntryPoint = "memcpy")] static extern nint Read(byte[] to, [MarshalAs(Any)] object from, nint size);
    [DllImport("libc", EntryPoint = "memcpy", CharSet = CharSet.Unicode)] static extern nint ReadWide(byte[] to, [MarshalAs(Any)] object from, nint size);
    [DllImport("libc", EntryPoint = "memcpy")] static extern nint WriteIn([MarshalAs(Any)] object to, byte[] from, nint size);
    [DllImport("libc", EntryPoint = "memcpy")] static extern nint Write([In, Out, MarshalAs(Any)] object to, byte[] from, nint size);
    [DllImport("libc", EntryPoint = "memcpy", CharSet = CharSet.Unicode)] static extern nint WriteWide([Out, MarshalAs(Any)] object to, byte[] from, nint size);
    [DllImport("libc", EntryPoint = "labs")] static extern nint Address([MarshalAs(Any)] object value);
    [DllImport("libc", EntryPoint = "labs")] static extern nint ByRef([MarshalAs(Any)] ref object value);
    [DllImport("libc", EntryPoint = "labs")] static extern nint NotObject([MarshalAs(Any)] string value);
    [DllImport("libc", EntryPoint = "labs")] [return: MarshalAs(Any)] static extern object Result(nint value);
    [DllImport("libc", EntryPoint = "memset")] static extern nint Fill([In, Out] ArrayWithOffset at, int value, nint size);
    [DllImport("libc", EntryPoint = "labs")] static extern nint OnlyIn(ArrayWithOffset at);
    [DllImport("libc", EntryPoint = "labs")] static extern nint OffsetByRef(ref ArrayWithOffset at);
    [DllImport("libc", EntryPoint = "labs")] static extern nint MethodHandle(RuntimeMethodHandle handle);
    [DllImport("libc", EntryPoint = "labs")] static extern nint FieldHandle(RuntimeFieldHandle handle);
    [DllImport("libc", EntryPoint = "labs")] static extern RuntimeTypeHandle TypeHandle(nint value);
    [DllImport("libc", EntryPoint = "labs")] static extern nint TypeHandle(RuntimeTypeHandle handle);
    [DllImport("libc", EntryPoint = "memcpy")] static extern nint HandleByRef(out RuntimeTypeHandle to, ref RuntimeTypeHandle from, nint size);
    [DllImport("libc", EntryPoint = "strlen")] static extern nint Basic([MarshalAs(UnmanagedType.VBByRefStr)] ref string text);
    delegate void Callback([MarshalAs(Any)] object value);

    static void Show(string what, Func<object> call)
    {
        try { Console.WriteLine($"{what}: {call()}"); }
        catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}"); }
    }

    static string Bytes(Func<byte[], object, nint, nint> read, object value, int size)
    {
        var bytes = new byte[size];
        read(bytes, value, size);
        return Convert.ToHexString(bytes);
    }

    static void Main()
    {
        Show("null", () => Address(null));
        Show("text", () => Bytes(Read, "é!", 4) + " " + Bytes(ReadWide, "é!", 6));
        Show("builder", () => Bytes(Read, new StringBuilder("é!"), 4) + " " + Bytes(ReadWide, new StringBuilder("é!"), 6));
        Show("characters", () => Bytes(Read, "é!".ToCharArray(), 3) + " " + Bytes(ReadWide, "é!".ToCharArray(), 4));
        Show("Booleans", () => Bytes(Read, new[] { true, false }, 8));
        Show("grid", () => Bytes(Read, new short[,] { { 1, 2 }, { 3, 4 } }, 8));
        Show("enums", () => Bytes(Read, new[] { DayOfWeek.Friday }, 4));
        Show("class", () => Bytes(Read, new Pair(), 8));
        Show("box", () => Bytes(Read, 258, 4));
        Show("strings", () => Address(new[] { "a" }));
        Show("no layout", () => Address(new object()));
        Show("in only", () => { var numbers = new int[1]; WriteIn(numbers, [1], 1); return numbers[0]; });
        Show("numbers back", () => { long[] numbers = [256, 5]; Write(numbers, [1], 1); return string.Join(",", numbers); });
        Show("Booleans back", () => { var flags = new bool[2]; Write(flags, [0, 0, 0, 0, 0, 9], 6); return string.Join(",", flags); });
        Show("characters back", () => { var text = "....".ToCharArray(); Write(text, "é!"u8.ToArray(), 3); return new string(text); });
        Show("builder back", () => { var text = new StringBuilder(8); WriteWide(text, [65, 0, 0, 0], 4); return text; });
        Show("class back", () => { var pair = new Pair(); Write(pair, [9, 0, 0, 0, 0], 5); return $"{pair.Number} {pair.Flag}"; });
        Show("by reference", () => { object value = ""; return ByRef(ref value); });
        Show("not an object", () => NotObject(""));
        Show("result", () => Result(0));
        Show("callback", () => Marshal.GetFunctionPointerForDelegate<Callback>(_ => { }) != 0);

        Show("offset", () => { var numbers = new short[400]; Fill(new ArrayWithOffset(numbers, 796), 1, 2); return string.Join(",", numbers[^3..]); });
        Show("offset of null", () => Fill(new ArrayWithOffset(null, 0), 1, 0));
        Show("offset in only", () => OnlyIn(new ArrayWithOffset(null, 0)));
        Show("offset by reference", () => { var at = new ArrayWithOffset(null, 0); return OffsetByRef(ref at); });

        var method = typeof(Program).GetMethod("Bytes", (System.Reflection.BindingFlags)40).MethodHandle;
        var field = typeof(Pair).GetField("Flag").FieldHandle;
        Show("method handle", () => MethodHandle(method) == method.Value);
        Show("field handle", () => FieldHandle(field) == field.Value);
        Show("empty handles", () => $"{MethodHandle(default)} {FieldHandle(default)} {TypeHandle(default(RuntimeTypeHandle))}");
        Show("handle as result", () => Type.GetTypeFromHandle(TypeHandle(typeof(Pair).TypeHandle.Value)));
        Show("handle by reference", () => { var from = typeof(Pair).TypeHandle; HandleByRef(out var to, ref from, 8); return Type.GetTypeFromHandle(to); });
        Show("Visual Basic string", () => { string text = "abc"; return Basic(ref text); });
    }
}
