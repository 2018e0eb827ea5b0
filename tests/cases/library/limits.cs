// Past each limit that the documents state there is an exception, and just below it there is none.
// Claret's own: these limits are Claret's.
// Not on arm64: there a large struct goes to C by address, so it has no limit.
using System;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static void Try(string name, int below, int beyond, Action<int> action)
{
    action(below);
    try { action(beyond); Console.WriteLine($"{name}: no limit"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.GetBaseException().GetType().Name}"); }
}

static Type Nested(int depth, Func<Type, Type> wrap)
{
    Type type = typeof(int);
    for (int i = 0; i < depth; i++) type = wrap(type);
    return type;
}

static ModuleBuilder Module() => AssemblyBuilder.DefineDynamicAssembly(new("Limits"), AssemblyBuilderAccess.Run).DefineDynamicModule("Limits");

Try("generic arguments", 8100, 8300, depth => Nested(depth, type => typeof(Box<>).MakeGenericType(type)));
Try("signature", 250, 260, depth =>
{
    TypeBuilder holder = Module().DefineType("Holder");
    holder.DefineField("Field", Nested(depth, type => type.MakePointerType()), FieldAttributes.Public);
    _ = holder.CreateType().GetField("Field").FieldType;
});
Try("method", 100_000, (16 << 20) + 1, size =>
{
    var method = new DynamicMethod("Long", null, null);
    var code = new byte[size];
    code[^1] = (byte)OpCodes.Ret.Value;
    method.GetDynamicILInfo().SetCode(code, 0);
    method.GetDynamicILInfo().SetLocalSignature(SignatureHelper.GetLocalVarSigHelper().GetSignature());
    method.CreateDelegate<Action>()();
});
Try("rank", 32, 33, rank => typeof(int).MakeArrayType(rank));
Try("native arguments", 0, 1, size => _ = size == 0 ? Native.Small(default) : Native.Huge(default));

class Box<T> { }
[InlineArray(500)] struct Kilobytes { long first; }
[InlineArray(9000)] struct TooLarge { long first; }

static class Native
{
    [DllImport("libc", EntryPoint = "getpid")] public static extern int Small(Kilobytes value);
    [DllImport("libc", EntryPoint = "getpid")] public static extern int Huge(TooLarge value);
}
