// Reflection that runs code or moves values: attributes, invocation, fields, activation and finding the caller.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

enum Tiny : byte { A = 1, B = 200 }
[AttributeUsage(AttributeTargets.All, AllowMultiple = true, Inherited = true)]
class AnyAttribute : Attribute
{
    readonly object[] given;
    public AnyAttribute() => given = [];
    public AnyAttribute(object boxed) => given = [boxed];
    public AnyAttribute(bool a, char b, sbyte c, ushort d, long e, float f, double g, string h, Type i, Tiny j) => given = [a, b, c, d, e, f, g, h, i, j];
    public AnyAttribute(int[] a, string[] b, Type[] c, Tiny[] d, object[] e) => given = [a, b, c, d, e];
    public object Boxed { get; set; } public Type Type { get; set; } public Tiny[] Enums; public string Text = "unset";
    public override string ToString() => Program.Text(new object[] { given, Boxed, Type, Enums, Text });
}
[AttributeUsage(AttributeTargets.All, AllowMultiple = true)]
class TypedAttribute<T>(T value) : Attribute { public override string ToString() => $"{typeof(T)} {value}"; }
class ThrowingAttribute : Attribute { public ThrowingAttribute(int x) => throw new FormatException(); }

[Any(true, 'c', -1, 65535, long.MinValue, 1.5f, -2.5, "é", typeof(List<>), Tiny.B)]
[Any([1, 2], ["a", null], [typeof(int[]), null, typeof(Dictionary<Tiny, string>)], [Tiny.A], [1, "s", Tiny.B, typeof(Uri), null, new[] { 2L }])]
[Any(null, null, null, new Tiny[0], null), Any(Tiny.A), Any(new[] { "x" }), Any(null)]
[Any(Boxed = 5u, Type = typeof(Tiny), Enums = [Tiny.B], Text = null), Any(Boxed = null, Type = null, Enums = null), Any(Boxed = DayOfWeek.Monday)]
[Typed<long>(7), Typed<string>("s")]
class Marked<[Any("parameter")] T> { [Any("base")] [return: Any("result")] public virtual int M([Any("argument")] int x) => x; [Throwing(1)] public int Bad; }
class Heir : Marked<int> { [Hidden] public int Own; class HiddenAttribute : Attribute { } [Any("heir")] public override int M(int x) => x + 1; }

record struct Big(long A, string B, double C, long D) { public void Bump() => A++; }
struct Made { public int X; public Made() => X = 7; }
class Broken { public static int X = int.Parse("x"); static Broken() { } }
class Precise { static Precise() => Console.WriteLine("Precise initialized"); public int X = 1; }
abstract class Abstract { }
class Private { Private() { } }
unsafe class Target
{
    public static Big Struct = new(1, "b", 2, 3); public static int? Maybe; [ThreadStatic] public static string Mine; public static readonly int Fixed = int.Parse("1");
    public long Wide; public Tiny Enum; public int* Pointer; public Big? Boxed; public Big Inner;
    static int cell = 9;
    public static Big Many(byte a, Big b, float c, Tiny d, int? e, double f, long g, long h, long i, long j, short k) => b with { A = a + (int)d + (e ?? -1) + g + h + i + j + k, C = c + f };
    public static void Refs(ref int a, out string b, ref Big c, ref int? d, in long e) { a++; b = "out"; c.Bump(); d = d == null ? 1 : null; }
    public static ref int Cell(bool isNull) => ref isNull ? ref Unsafe.NullRef<int>() : ref cell;
    public static int* Next(int* p) => p + 1;
    public static int? Half(int x) => x % 2 == 0 ? x / 2 : null;
    public static Span<int> Spanned() => default;
    public static void Throws() => throw new FormatException();
    public static string Caller() => Assembly.GetCallingAssembly() == typeof(Target).Assembly ? "program" : "other";
    public static string Current<T>() => MethodBase.GetCurrentMethod().ToString();
    [UnmanagedCallersOnly] public static int Twice(int x) => 2 * x;
}

unsafe class Program
{
    public static string Text(object o) => o switch { null => "null", string s => s, IEnumerable e => $"{o.GetType().Name}({string.Join(",", e.Cast<object>().Select(Text))})", Pointer p => $"*{(long)Pointer.Unbox(p)}", _ => $"{o}:{o.GetType().Name}" };
    static void Show(string what, Func<object> f) { try { Console.WriteLine($"{what}: {Text(f())}"); } catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name} {e.InnerException?.GetType().Name} {e.Message}"); } }
    static object Call(string name, params object[] arguments) => typeof(Target).GetMethod(name).Invoke(null, arguments);
    static object Field(object target, string name, object value)
    {
        FieldInfo field = typeof(Target).GetField(name);
        field.SetValue(target, value); object first = field.GetValue(target);
        field.SetValue(target, value); object second = field.GetValue(target);
        field.SetValue(target, null);
        return new[] { first, second, field.GetValue(target) };
    }
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)] static string Frames<T>() => string.Join(" ", new StackTrace(true).GetFrames().Take(1).Select(f => f.GetMethod()));

    static void Main()
    {
        foreach (object attribute in typeof(Marked<>).GetCustomAttributes(false)) Console.WriteLine(attribute);
        MethodInfo m = typeof(Heir).GetMethod("M");
        Show("inherited", () => m.GetCustomAttributes(true).Concat(m.GetBaseDefinition().ReturnParameter.GetCustomAttributes(false)).Concat(Attribute.GetCustomAttributes(m.GetParameters()[0])).Concat(typeof(Marked<>).GetGenericArguments()[0].GetCustomAttributes(false)).Select(a => a.ToString()).ToArray());
        Show("throwing", () => typeof(Heir).GetField("Bad").GetCustomAttributes(false));
        Show("private class", () => typeof(Heir).GetField("Own").GetCustomAttributes(false).Length);

        for (int round = 0; round < 2; round++)
        {
            Show("many", () => Call("Many", (byte)1, new Big(0, "b", 0, 4), 1.5f, Tiny.B, null, 2, 3, 4, 5, 6, (short)-7));
            Show("refs", () => { object[] a = [1, null, new Big(), null, 1L]; Call("Refs", a); return a; });
            Show("results", () => new[] { Call("Cell", false), Call("Next", Pointer.Box((void*)8, typeof(int*))), Call("Half", 4), Call("Half", 3) });
            Show("null byref", () => Call("Cell", true));
            Show("throws", () => Call("Throws"));
            Show("caller", () => Call("Caller"));
        }
        Show("span", () => Call("Spanned"));
        Show("virtual", () => typeof(Marked<int>).GetMethod("M").Invoke(new Heir(), [1]));
        Show("box", () => { object box = new Big(); typeof(Big).GetMethod("Bump").Invoke(box, null); return box; });
        Show("interface on box", () => typeof(IComparable<int>).GetMethod("CompareTo").Invoke(3, [4]));
        Show("nullable this", () => typeof(int?).GetMethod("GetValueOrDefault", []).Invoke(5, null));
        Show("constructors", () => new[] { typeof(int?).GetConstructors()[0].Invoke([4]), typeof(string).GetConstructor([typeof(char), typeof(int)]).Invoke(['x', 3]), typeof(int[,]).GetConstructors()[0].Invoke([1, 2]), typeof(int[][]).GetConstructors()[1].Invoke([2, 1]) });
        Show("array methods", () => { var a = new long[2, 2]; a.GetType().GetMethod("Set").Invoke(a, [1, 0, 6L]); return a.GetType().GetMethod("Get").Invoke(a, [1, 0]); });
        Show("delegate", () => typeof(Func<int, int>).GetMethod("Invoke").Invoke((Func<int, int>)(x => -x), [2]));
        Show("pointers", () => ((delegate*<int, int?>)typeof(Target).GetMethod("Half").MethodHandle.GetFunctionPointer())(8) + ((delegate* unmanaged<int, int>)typeof(Target).GetMethod("Twice").MethodHandle.GetFunctionPointer())(8));

        var target = new Target();
        foreach (var (name, value) in new (string, object)[] { ("Struct", new Big(5, "s", 0, 0)), ("Maybe", 3), ("Mine", "mine"), ("Fixed", 2), ("Wide", 'a'), ("Wide", 1.5), ("Enum", (byte)200), ("Pointer", (nint)16), ("Boxed", new Big()) })
            Show(name, () => Field(target, name, value));
        Show("failed initializer", () => typeof(Broken).GetField("X").GetValue(null));
        Show("direct", () => { var made = new Made(); FieldInfo x = typeof(Made).GetField("X"); x.SetValueDirect(__makeref(made), (short)3); return x.GetValueDirect(__makeref(made)); });
        Show("typed reference", () => TypedReference.ToObject(TypedReference.MakeTypedReference(new Target { Wide = 8 }, [typeof(Target).GetField("Wide")])));

        foreach (Type t in new[] { typeof(Made), typeof(int?), typeof(Abstract), typeof(IDisposable), typeof(Private), typeof(string), typeof(int[]), typeof(int*), typeof(Action), typeof(List<>), typeof(Span<int>), typeof(void) })
        {
            Show($"create {t.Name}", () => Activator.CreateInstance(t) is var made && made is Made s ? s.X : made);
            Show("  uninitialized", () => RuntimeHelpers.GetUninitializedObject(t));
        }
        Show("precise", () => ((Precise)RuntimeHelpers.GetUninitializedObject(typeof(Precise))).X);
        Show("new()", () => Activator.CreateInstance<Made>().X);
        Show("box bytes", () => { int? some = 6; return RuntimeHelpers.Box(ref Unsafe.As<int?, byte>(ref some), typeof(int?).TypeHandle); });
        Show("prepare", () => { RuntimeHelpers.PrepareMethod(typeof(Target).GetMethod("Current").MethodHandle, [typeof(int).TypeHandle]); RuntimeHelpers.PrepareDelegate(Main); return "done"; });
        Show("prepare open", () => { RuntimeHelpers.PrepareMethod(typeof(Target).GetMethod("Current").MethodHandle); return "done"; });
        Show("current", () => $"{Target.Current<int>()} {Assembly.GetExecutingAssembly() == Assembly.GetEntryAssembly()} {Frames<int>()}");
    }
}
