// Function pointers, modified types and invokers in reflection.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

foreach (var field in typeof(Holder).GetFields())
{
    Show(field.Name, () => Describe(field.FieldType));
    Show(field.Name + " modified", () => Modified(field.GetModifiedFieldType()));
}
Type plain = typeof(Holder).GetField("Managed").FieldType;
Show("identity", () => typeof(Holder).GetField("Cdecl").FieldType == typeof(Holder).GetField("Stdcall").FieldType);
Show("managed differs", () => typeof(Holder).GetField("Cdecl").FieldType == plain);
Show("facts", () => $"{plain.IsClass} {plain.IsPointer} {plain.IsValueType} {plain.BaseType} {plain.Attributes} {plain.MetadataToken:x} {plain.IsVisible} {plain.HasElementType}");
Show("members", () => plain.GetMembers().Length + " " + plain.GetInterfaces().Length + " " + plain.GetCustomAttributes(true).Length);
Show("home", () => plain.Assembly.GetName().Name + " " + plain.GUID + " " + plain.IsCollectible);
Show("assignable", () => typeof(object).IsAssignableFrom(plain) + " " + typeof(IntPtr).IsAssignableFrom(plain));
Show("array", () => Array.CreateInstance(plain, 2).GetType());
Show("array element", () => Array.CreateInstance(plain, 2).GetValue(0));
Show("as argument", () => typeof(List<>).MakeGenericType(plain));
Show("activator", () => Activator.CreateInstance(plain));
Show("size", () => RuntimeHelpers.SizeOf(plain.TypeHandle));
Show("open", () => Describe(typeof(Holder<>).GetField("Open").FieldType) + typeof(Holder<>).GetField("Open").FieldType.ContainsGenericParameters);
Show("closed", () => Modified(typeof(Holder<int>).GetField("Open").GetModifiedFieldType()));
Show("parameter", () => Modified(typeof(Holder).GetMethod("Takes").GetParameters()[0].GetModifiedParameterType()));
Show("property", () => Modified(typeof(Holder).GetProperty("Property").GetModifiedPropertyType()));
Show("method text", () => typeof(Holder).GetMethod("Takes"));

IntPtr twice = typeof(Holder).GetMethod("Twice").MethodHandle.GetFunctionPointer();
Show("field value", () => { var h = new Holder(); var f = typeof(Holder).GetField("Managed"); f.SetValue(h, twice); return f.GetValue(h).GetType() + " " + h.Call(); });
Show("invoke with", () => typeof(Holder).GetMethod("Apply").Invoke(null, [twice]));
Show("invoke for", () => typeof(Holder).GetMethod("Give").Invoke(null, null).GetType());
Show("dynamic calli", () =>
{
    var method = new DynamicMethod("m", typeof(int), [plain]);
    var il = method.GetILGenerator();
    il.Emit(OpCodes.Ldc_I4_4);
    il.Emit(OpCodes.Ldarg_0);
    il.EmitCalli(OpCodes.Calli, CallingConventions.Standard, typeof(int), [typeof(int)], null);
    il.Emit(OpCodes.Ret);
    return method.Invoke(null, [twice]);
});

var invoker = MethodInvoker.Create(typeof(int).GetMethod("TryParse", [typeof(string), typeof(int).MakeByRefType()]));
Show("invoker", () => { object[] a = ["12", null]; return invoker.Invoke(null, a.AsSpan()) + " " + a[1]; });
Show("invoker count", () => invoker.Invoke(null, "12"));
Show("invoker throws", () => MethodInvoker.Create(typeof(int).GetMethod("Parse", [typeof(string)])).Invoke(null, "x"));
Show("constructor invoker", () => ConstructorInvoker.Create(typeof(Version).GetConstructor([typeof(int), typeof(int)])).Invoke(1, 2));
Show("constructor again", () => { var v = new Version(1, 2); MethodInvoker.Create(typeof(Version).GetConstructor([typeof(int), typeof(int)])).Invoke(v, 3, 4); return v; });
Show("span argument", () => typeof(int).GetMethod("Parse", [typeof(ReadOnlySpan<char>), typeof(IFormatProvider)]).Invoke(null, [null, null]));
Show("span result", () => typeof(MemoryExtensions).GetMethod("AsSpan", [typeof(string)]).Invoke(null, ["a"]));
Show("invocation list", () => { Action a = () => { }; a += a; int n = 0; foreach (var _ in Delegate.EnumerateInvocationList(a)) n++; return n + " " + a.HasSingleTarget; });
Show("from handles", () => Type.GetTypeFromHandle(RuntimeTypeHandle.FromIntPtr(typeof(int[]).TypeHandle.Value)) + " " + MethodBase.GetMethodFromHandle(RuntimeMethodHandle.FromIntPtr(typeof(Holder).GetMethod("Twice").MethodHandle.Value)) + " " + FieldInfo.GetFieldFromHandle(RuntimeFieldHandle.FromIntPtr(typeof(Holder).GetField("Volatile").FieldHandle.Value)));

static void Show(string name, Func<object> probe)
{
    try { Console.WriteLine($"{name}: {probe() ?? "null"}"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.GetType().Name}"); }
}

static string Describe(Type t) => $"{t} [{t.Name}] [{t.FullName}] [{t.AssemblyQualifiedName?.Length > 0}] [{t.Namespace}] {t.IsFunctionPointer} {t.IsUnmanagedFunctionPointer}";
static string Names(IEnumerable<Type> types) => string.Join(",", types.Select(t => t.Name));
static string Modified(Type t)
{
    string own = $"req({Names(t.GetRequiredCustomModifiers())}) opt({Names(t.GetOptionalCustomModifiers())})";
    if (t.HasElementType) return $"{own} of {Modified(t.GetElementType())}";
    if (t.IsGenericType) return $"{own} <{string.Join(", ", t.GetGenericArguments().Select(Modified))}>";
    if (!t.IsFunctionPointer) return $"{own} {t}";
    return $"{own} {Names(t.GetFunctionPointerCallingConventions())} ({string.Join(", ", t.GetFunctionPointerParameterTypes().Select(Modified))}) {Modified(t.GetFunctionPointerReturnType())}";
}

unsafe class Holder
{
    public delegate*<int, int> Managed;
    public delegate* unmanaged<int, int> Unmanaged;
    public delegate* unmanaged[Cdecl]<int, int> Cdecl;
    public delegate* unmanaged[Stdcall]<int, int> Stdcall;
    public delegate* unmanaged[Cdecl, SuppressGCTransition]<in int, out long, ref readonly byte> Modifiers;
    public delegate*<delegate* unmanaged[Fastcall]<void>, void>[] Nested;
    public List<delegate* unmanaged[Thiscall]<void>[]> Inside;
    public volatile int Volatile;
    public delegate* unmanaged[MemberFunction]<void> Property => null;
    public static void Takes(ref delegate* unmanaged[Cdecl]<string, void> f) { }
    public static int Twice(int x) => 2 * x;
    public static int Apply(delegate*<int, int> f) => f(21);
    public static delegate*<int, int> Give() => &Twice;
    public int Call() => Managed(3);
}

unsafe class Holder<T> { public delegate*<in T, T[]> Open; }
