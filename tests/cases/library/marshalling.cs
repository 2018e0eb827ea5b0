// Classic marshalling beyond the basics: non-blittable structs, arrays, callbacks in both directions and refusals.
using System;
using System.Linq;
using System.Runtime.InteropServices;
using System.Text;

struct Flagged { public bool Flag; public int Rest; }
struct Tagged { public string Text; public double Value; }
struct Wide { public bool A; public long B, C; public char D; }
[StructLayout(LayoutKind.Sequential)] class Inner { public short X; public bool Y; }
[StructLayout(LayoutKind.Sequential, Pack = 2, CharSet = CharSet.Unicode)]
struct Outer
{
    public byte First; public Inner Inner; public string Name; public DateTime When;
    [MarshalAs(UnmanagedType.ByValTStr, SizeConst = 3)] public string Code;
    [MarshalAs(UnmanagedType.ByValArray, SizeConst = 2)] public Flagged[] Pair;
    public Program.Twice Callback;
}
[StructLayout(LayoutKind.Explicit)] struct Placed { [FieldOffset(8)] public string Text; [FieldOffset(1), MarshalAs(UnmanagedType.U1)] public bool Flag; }
struct Hopeless { public object Anything; public System.Collections.Generic.List<int> List; }
class Upper : ICustomMarshaler
{
    public static ICustomMarshaler GetInstance(string cookie) => new Upper();
    public nint MarshalManagedToNative(object o) => Marshal.StringToCoTaskMemUTF8(((string)o).ToUpperInvariant());
    public object MarshalNativeToManaged(nint p) => Marshal.PtrToStringUTF8(p) + "!";
    public void CleanUpNativeData(nint p) => Marshal.FreeCoTaskMem(p);
    public void CleanUpManagedData(object o) { }
    public int GetNativeDataSize() => -1;
}
class Memory() : SafeHandle(0, true)
{
    public override bool IsInvalid => handle == 0;
    protected override bool ReleaseHandle() { Marshal.FreeHGlobal(handle); return true; }
}

unsafe class Program
{
    const string C = "libc";
    public delegate int Twice(int x);
    delegate Wide Mixed(Tagged t, Wide w, ref string s, out bool b, [In, Out, MarshalAs(UnmanagedType.LPArray, SizeParamIndex = 5)] bool[] flags, int n, StringBuilder sb);
    [DllImport(C)] static extern Flagged div(int a, int b);
    [DllImport(C, CharSet = CharSet.Unicode)] static extern nint memcpy(StringBuilder to, string from, nint n);
    [DllImport(C)] static extern nint memcpy([Out] bool[] to, int[] from, nint n);
    [DllImport(C)] static extern nint memcpy(byte[] to, char[] from, nint n);
    [DllImport(C)] static extern int posix_memalign(out Memory memory, nint align, nint size);
    [DllImport(C)] static extern int argz_create(string[] argv, [MarshalAs(UnmanagedType.LPArray, SizeParamIndex = 2)] out byte[] argz, out nint length);
    [DllImport(C)] static extern nint strlen(HandleRef text);
    [DllImport(C)] static extern nint strlen(string text);
    [DllImport(C)] [return: MarshalAs(UnmanagedType.CustomMarshaler, MarshalTypeRef = typeof(Upper))]
    static extern string strdup([MarshalAs(UnmanagedType.CustomMarshaler, MarshalTypeRef = typeof(Upper))] string s);
    [DllImport(C, EntryPoint = "atoi", PreserveSig = false)] static extern void Check(string code);
    [DllImport(C, EntryPoint = "abs")] static extern int Generic(System.Collections.Generic.List<int> list);
    [DllImport("alias", EntryPoint = "abs")] static extern int Resolved(int x);

    static string Outcome(Action a) { try { a(); return "ok"; } catch (Exception e) { return e.GetType().Name; } }

    static void Main()
    {
        Flagged f = div(17, 5);
        var sb = new StringBuilder(8); memcpy(sb, "wide", 10);
        var flags = new bool[3]; memcpy(flags, [0, 256, 1], 12);
        var bytes = new byte[2]; memcpy(bytes, ['h', 'i'], 2);
        Console.WriteLine($"{f.Flag} {f.Rest} {sb} {string.Join(",", flags)} {Convert.ToHexString(bytes)}");
        Console.WriteLine($"out: {posix_memalign(out Memory memory, 64, 8)} {memory.DangerousGetHandle() % 64} {memory.IsInvalid} {argz_create(["a", "bc", null], out byte[] argz, out _)} {Convert.ToHexString(argz)}");
        Console.WriteLine($"handle ref {strlen(new HandleRef(memory, Marshal.StringToHGlobalAnsi("four")))} custom {strdup("quiet")}");
        Console.WriteLine($"lengths: {string.Join(",", new[] { 0, 84, 85, 86, 5000 }.Select(n => strlen(new string('世', n))))}");

        var outer = new Outer { First = 1, Inner = new() { X = 2, Y = true }, Name = "näme", When = new(2020, 2, 3), Code = "abcd", Pair = [new() { Rest = 3 }, new() { Flag = true }], Callback = x => 2 * x };
        nint block = Marshal.AllocHGlobal(Marshal.SizeOf<Outer>());
        Marshal.StructureToPtr(outer, block, false);
        var back = Marshal.PtrToStructure<Outer>(block);
        Marshal.DestroyStructure<Outer>(block);
        Console.WriteLine($"offsets: {string.Join(",", typeof(Outer).GetFields().Select(x => Marshal.OffsetOf<Outer>(x.Name)))} sizes {Marshal.SizeOf<Outer>()} {Marshal.SizeOf<Placed>()} {Marshal.SizeOf<bool>()} {Marshal.SizeOf<char>()} {Marshal.SizeOf<Guid>()}");
        Console.WriteLine($"back: {back.First} {back.Inner.X} {back.Inner.Y} {back.Name} {back.When:yyyy-MM-dd} {back.Code} {back.Pair[0].Rest} {back.Pair[1].Flag} {back.Callback == outer.Callback}");

        Mixed callback = (Tagged t, Wide w, ref string s, out bool b, bool[] flags, int n, StringBuilder sb) =>
        {
            s += t.Text; b = w.A; flags[n - 1] = true; sb.Remove(0, 1);
            return new Wide { B = w.C, C = (long)t.Value + flags.Length, D = w.D };
        };
        // A function pointer of another type, so that both directions are marshalled.
        nint pointer = Marshal.GetFunctionPointerForDelegate(callback);
        string text = "head "; bool copied; int* native = stackalloc int[2]; var builder = new StringBuilder("xyz");
        Wide wide = ((delegate* unmanaged<Tagged, Wide, ref string, out bool, int*, int, StringBuilder, Wide>)pointer)(new() { Text = "tail", Value = 40 }, new() { A = true, C = 7, D = 'q' }, ref text, out copied, native, 2, builder);
        GC.KeepAlive(callback);
        Console.WriteLine($"round trip: {text} {copied} {native[0]}{native[1]} {builder} {wide.B} {wide.C} {wide.D} stable {pointer == Marshal.GetFunctionPointerForDelegate(callback)}");
        int sum = 0;
        for (int i = 0; i < 100; i++)
        {
            int captured = i; Twice each = x => x + captured;
            sum += ((delegate* unmanaged<int, int>)Marshal.GetFunctionPointerForDelegate(each))(1);
            GC.KeepAlive(each);
            if (i % 20 == 0) GC.Collect();
        }
        Console.WriteLine($"short-lived callbacks: {sum}");

        NativeLibrary.SetDllImportResolver(typeof(Program).Assembly, (name, _, _) => name == "alias" ? NativeLibrary.Load("libc.so.6") : 0);
        Console.WriteLine($"resolver {Resolved(-3)} missing {NativeLibrary.TryLoad("absent", typeof(Program).Assembly, null, out _)}");
        Console.WriteLine($"HRESULTs: {Outcome(() => Check("1"))} {Outcome(() => Check("-2147024809"))} {Outcome(() => Check("-5"))}");
        Console.WriteLine($"refused: {Outcome(() => Generic(null))} {Outcome(() => Marshal.SizeOf<Hopeless>())} {Outcome(() => Marshal.StructureToPtr(outer with { Pair = [] }, block, false))}");
    }
}
