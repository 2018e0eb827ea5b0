// Reflection over types: names, constructed types, generic parameters, member lists, interface maps and modifiers.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Shapes
{
    public interface IShape { int Sides { get; } string Name() => "shape"; static abstract int Zero(); T Map<T>(T x); event Action Moved; }
    public interface IPolygon : IShape { string IShape.Name() => "polygon"; }
    public abstract class Base<T> : IPolygon
    {
        static int count; [ThreadStatic] static int mine; public const long Limit = -5; public T Item; static string last; protected volatile int flag;
        public virtual int Sides { get => 0; protected set { } }
        public T Hidden { get; set; }
        public int Same => 1;
        public static int Zero() => 0;
        public abstract U Map<U>(U x) ;
        public virtual object Copy() => this;
        public virtual event Action Moved { add { } remove { } }
        public class Inner<U> where U : class, T, IComparable<U>, new() { public U Both<V>(T t, V[] v) where V : struct, Enum => null; }
    }
    [Guid("01234567-89ab-cdef-0123-456789abcdef")]
    public class Square : Base<int>, IShape
    {
        public override int Sides => 4;
        public new int Hidden => 0;
        public new int Same => 2;
        string IShape.Name() => "square";
        public override U Map<U>(U x) => x;
        public override Square Copy() => this;
        private class Secret { }
    }
    [StructLayout(LayoutKind.Explicit, Pack = 2, Size = 24)]
    public struct Point : IComparable<Point>
    {
        [FieldOffset(4)] public int X; [FieldOffset(8), MarshalAs(UnmanagedType.ByValArray, SizeConst = 3, ArraySubType = UnmanagedType.I2)] public short[] Y;
        public void First() { } public int CompareTo(Point other) => 0; public override string ToString() => "point"; public void Last() { }
    }
    public unsafe class Odd
    {
        public delegate* unmanaged[Cdecl, SuppressGCTransition]<in int, out long, void> Native;
        public delegate* unmanaged[Stdcall]<int> Std;
        public List<delegate*<ref readonly int, string>[]> Managed;
        public int Init { get; init; }
        public virtual ref readonly int Refs(in int a, out int b, int* c) => throw null;
        public void Defaults(int a = -1, string b = "b", string c = "", object d = null, DayOfWeek e = DayOfWeek.Friday, decimal f = 1.5m, float g = 2.5f, char h = 'h', int? i = 3, Point j = default, params int[] k) { }
        [DllImport("libc", EntryPoint = "puts", SetLastError = true)]
        public static extern int Puts([MarshalAs(UnmanagedType.LPArray, SizeParamIndex = 1)] byte[] s, [MarshalAs(UnmanagedType.CustomMarshaler, MarshalType = "Shapes.Odd", MarshalCookie = "c")] object o);
        public static int Guarded(string s) { try { fixed (char* p = s) return *p; } catch (Exception) when (s == null) { return 1; } catch (FormatException) { return 2; } finally { s = null; } }
    }
    enum Small : sbyte { High = 100, Low = -3 }
}

unsafe class Program
{
    const BindingFlags All = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;
    static string Join<T>(IEnumerable<T> items) => string.Join("; ", items);
    static void Show(string what, Func<object> f) { try { Console.WriteLine($"{what}: {f() ?? "null"}"); } catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}"); } }
    static string Of(MemberInfo m) => m == null ? "null" : $"{m.DeclaringType.Name}.{m.Name}";

    static void Main()
    {
        Type open = typeof(Shapes.Base<>.Inner<>), u = open.GetGenericArguments()[1], v = open.GetMethod("Both").GetGenericArguments()[0];
        Type[] types = [typeof(int), typeof(void), typeof(string), typeof(TypedReference), typeof(Shapes.Small), typeof(int?), typeof(Span<>), open, u, v, u.MakeArrayType(), typeof(List<>).MakeGenericType(u),
            typeof(Dictionary<string, int[,]>.KeyCollection), typeof(int).MakeArrayType(1), typeof(string[][,]), typeof(int**), typeof(int*[]), typeof(List<int>).MakeByRefType(),
            typeof(delegate*<int, ref string, void>), typeof(delegate* unmanaged<int>), typeof(Shapes.IPolygon), typeof(Shapes.Square).GetNestedTypes(All)[0]];
        foreach (Type t in types)
        {
            Console.WriteLine($"{t} | {t.Name} | {t.Namespace} | {t.FullName?.Replace(typeof(int).Assembly.FullName, "core")} | {t.BaseType} | {t.DeclaringType} | {t.Attributes}");
            Console.WriteLine($"  {t.IsVisible} {t.IsValueType} {t.IsPrimitive} {t.IsClass} {t.ContainsGenericParameters} {t.IsByRefLike} {t.IsUnmanagedFunctionPointer} {t.GetElementType()} {t.Assembly == typeof(int).Assembly} {t.GetInterfaces().Length} {t.GetMethods().Length} {t.GetConstructors().Length}");
            Console.WriteLine("  from " + string.Concat(types.Append(typeof(object)).Append(typeof(Enum)).Select(to => to.IsAssignableFrom(t) ? '1' : '0')));
        }
        foreach (Type p in new[] { u, v })
            Console.WriteLine($"{p}: {p.GenericParameterPosition} {p.GenericParameterAttributes} {Join(p.GetGenericParameterConstraints())} {p.DeclaringMethod} {Join(p.GetInterfaces())}");

        foreach (Type t in new[] { typeof(Shapes.Square), typeof(Shapes.Base<>), typeof(Shapes.Point), typeof(Shapes.IShape), typeof(int[,]) })
            Console.WriteLine($"{t}: {Join(t.GetMembers(All).Where(m => m.DeclaringType != typeof(Array) && m.DeclaringType != typeof(object)).Select(Of))}");
        Console.WriteLine(Join(typeof(Shapes.Square).GetInterfaces()));
        Console.WriteLine(Join(typeof(int[]).GetInterfaces()));
        Console.WriteLine(Join(typeof(int[,]).GetMembers(BindingFlags.Public | BindingFlags.Instance | BindingFlags.DeclaredOnly)));
        Console.WriteLine(Join(typeof(Shapes.Square).GetMethods().Select(m => Of(m.GetBaseDefinition()))));
        foreach (Type t in new[] { typeof(Shapes.Square), typeof(Shapes.Base<>), typeof(Shapes.Base<string>) })
        {
            var map = t.GetInterfaceMap(typeof(Shapes.IShape));
            Console.WriteLine(Join(map.InterfaceMethods.Zip(map.TargetMethods, (i, m) => $"{i.Name}>{Of(m)}")));
        }
        Show("map of unrelated", () => typeof(int).GetInterfaceMap(typeof(Shapes.IShape)));
        Show("map of class", () => typeof(int).GetInterfaceMap(typeof(object)));

        Show("constraint", () => open.MakeGenericType(typeof(object), typeof(int)));
        Show("method constraint", () => open.GetMethod("Both").MakeGenericMethod(typeof(int)));
        Show("method instance", () => open.GetMethod("Both").MakeGenericMethod(typeof(DayOfWeek)));
        Show("span argument", () => typeof(List<>).MakeGenericType(typeof(Span<int>)));
        Show("own parameters", () => typeof(List<>).MakeGenericType(typeof(List<>).GetGenericArguments()) == typeof(List<>));
        Show("byref array", () => typeof(int).MakeByRefType().MakeArrayType());
        Show("byref byref", () => typeof(int).MakeByRefType().MakeByRefType());
        Show("rank 33", () => typeof(int).MakeArrayType(33));
        Show("by name", () => Type.GetType("Shapes.Base`1+Inner`1[[System.Object],[System.Version]]"));
        Show("ignoring case", () => Type.GetType("shapes.SQUARE+secret[]", true, true));
        Show("forwarded", () => Type.GetType("system.collections.generic.list`1+enumerator, System.Collections", true, true));
        Show("absent", () => Type.GetType("Shapes.Square+Nothing", true));
        Show("guid", () => $"{typeof(Shapes.Square).GUID} {typeof(Shapes.Odd).GUID != typeof(Shapes.Point).GUID}");
        Show("enum", () => Join(Enum.GetValues<Shapes.Small>()));
        Show("sizes", () => Join(new[] { typeof(Shapes.Small), typeof(string), typeof(int*), typeof(long?) }.Select(t => RuntimeHelpers.SizeOf(t.TypeHandle))));

        var layout = typeof(Shapes.Point).StructLayoutAttribute;
        Console.WriteLine($"{layout.Value} {layout.Pack} {layout.Size} {Join(typeof(Shapes.Point).GetField("Y").CustomAttributes.Select(a => a.ToString()))}");
        MethodInfo puts = typeof(Shapes.Odd).GetMethod("Puts");
        Console.WriteLine(Join(puts.CustomAttributes.Concat(puts.GetParameters().SelectMany(p => p.CustomAttributes))));
        Console.WriteLine(Join(typeof(Shapes.Odd).GetMethod("Defaults").GetParameters().Select(p => $"{p.Name}={p.DefaultValue ?? "null"}/{p.RawDefaultValue?.GetType().Name}")));
        Console.WriteLine(typeof(Shapes.Base<>).GetField("Limit").GetRawConstantValue());

        MethodInfo refs = typeof(Shapes.Odd).GetMethod("Refs");
        Console.WriteLine(Join(refs.GetParameters().Prepend(refs.ReturnParameter).Append(typeof(Shapes.Odd).GetProperty("Init").SetMethod.ReturnParameter).Select(p => $"{p.ParameterType} {Join(p.GetRequiredCustomModifiers())}")));
        Console.WriteLine(Join(typeof(Shapes.Base<int>).GetField("flag", All).GetRequiredCustomModifiers()));
        Type native = typeof(Shapes.Odd).GetField("Native").GetModifiedFieldType();
        Console.WriteLine($"{Join(native.GetFunctionPointerCallingConventions())} | {Join(native.GetFunctionPointerParameterTypes().Select(p => Join(p.GetRequiredCustomModifiers())))}");
        Console.WriteLine(Join(typeof(Shapes.Odd).GetField("Std").GetModifiedFieldType().GetFunctionPointerCallingConventions()));
        Console.WriteLine(Join(typeof(Shapes.Odd).GetField("Managed").GetModifiedFieldType().GetGenericArguments()[0].GetElementType().GetFunctionPointerParameterTypes()[0].GetOptionalCustomModifiers()));

        MethodBody body = typeof(Shapes.Odd).GetMethod("Guarded").GetMethodBody();
        Console.WriteLine($"{body.InitLocals} {body.GetILAsByteArray().Length > 20} {Join(body.LocalVariables.Where(l => l.IsPinned).Select(l => l.LocalType))} {Join(body.ExceptionHandlingClauses.Select(c => c.Flags == 0 ? c.CatchType.Name : c.Flags.ToString()))} {puts.GetMethodBody() == null}");

        Module module = typeof(Program).Module;
        MethodInfo map2 = typeof(Shapes.Base<string>).GetMethod("Map").MakeGenericMethod(typeof(long));
        Show("tokens", () => $"{module.ResolveType(open.MetadataToken)} {module.ResolveMethod(map2.MetadataToken)} {module.ResolveField(typeof(Shapes.Base<int>).GetField("Limit").MetadataToken)}");
        Show("bad token", () => module.ResolveType(0x02000fff));
        Show("from handle", () => MethodBase.GetMethodFromHandle(map2.MethodHandle, typeof(Shapes.Base<string>).TypeHandle) == map2);
        Show("definition", () => $"{map2.GetGenericMethodDefinition()} {map2.GetGenericMethodDefinition().DeclaringType}");
        Assembly own = module.Assembly;
        Console.WriteLine(Join(own.GetExportedTypes()));
        Console.WriteLine(Join(own.GetReferencedAssemblies().Take(1)));
        module.GetPEKind(out var kind, out var machine);
        Console.WriteLine($"{own.EntryPoint} {own.ImageRuntimeVersion} {own.GetName().Version} {own.GetName().Flags} {own.GetModules().Length} {own.IsDynamic} {kind} {machine} {module.MDStreamVersion:x} {own.GetManifestResourceStream("none") == null}");
        Assembly core = typeof(object).Assembly;
        Console.WriteLine($"{core.GetName().FullName} {core.GetManifestResourceInfo("System.Private.CoreLib.Strings.resources").ResourceLocation} {Assembly.Load("System.Collections").GetForwardedTypes().Contains(typeof(List<>.Enumerator))}");
    }
}
