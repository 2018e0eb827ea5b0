// An assembly that is built, saved and loaded again, and what newer builders can define in memory.
using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

var persisted = new PersistedAssemblyBuilder(new AssemblyName("Saved"), typeof(object).Assembly);
Define(persisted);
var stream = new MemoryStream();
persisted.Save(stream);
stream.Position = 0;
Use(new AssemblyLoadContext("saved", true).LoadFromStream(stream));
var inMemory = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Made"), AssemblyBuilderAccess.RunAndCollect);
Define(inMemory);
Use(inMemory);

static void Define(AssemblyBuilder assembly)
{
    var module = assembly.DefineDynamicModule("module");
    var buffer = module.DefineType("Buffer", TypeAttributes.Public | TypeAttributes.Sealed | TypeAttributes.SequentialLayout, typeof(ValueType));
    buffer.SetCustomAttribute(new CustomAttributeBuilder(typeof(InlineArrayAttribute).GetConstructors()[0], [5]));
    buffer.DefineField("element", typeof(long), FieldAttributes.Public);
    buffer.CreateType();

    var cursor = module.DefineType("Cursor", TypeAttributes.Public | TypeAttributes.Sealed, typeof(ValueType));
    cursor.SetCustomAttribute(new CustomAttributeBuilder(typeof(IsByRefLikeAttribute).GetConstructors()[0], []));
    cursor.DefineField("target", typeof(int).MakeByRefType(), FieldAttributes.Public);
    cursor.CreateType();

    var open = module.DefineType("Open`1", TypeAttributes.Public);
    open.DefineGenericParameters("T")[0].SetGenericParameterAttributes(GenericParameterAttributes.AllowByRefLike);
    open.CreateType();

    var seed = module.DefineType("Seed", TypeAttributes.Public, typeof(object), [typeof(ISeed)]);
    var value = seed.DefineMethod("Value", MethodAttributes.Public | MethodAttributes.Static, typeof(int), []);
    var data = seed.DefineInitializedData("data", [1, 0, 0, 0, 42, 0, 0, 0], FieldAttributes.Private);
    var il = value.GetILGenerator();
    il.Emit(OpCodes.Ldtoken, data);
    il.Emit(OpCodes.Call, typeof(RuntimeHelpers).GetMethod("CreateSpan").MakeGenericMethod(typeof(int)));
    il.Emit(OpCodes.Call, typeof(Seeds).GetMethod("Last"));
    il.Emit(OpCodes.Ret);
    seed.DefineMethodOverride(value, typeof(ISeed).GetMethod("Value"));
    seed.CreateType();
    module.CreateGlobalFunctions();
}

static void Use(Assembly assembly)
{
    Show("inline array", () => RuntimeHelpers.SizeOf(assembly.GetType("Buffer").TypeHandle));
    Show("ref field", () => assembly.GetType("Cursor").GetField("target").FieldType);
    Show("byref-like argument", () => assembly.GetType("Open`1").MakeGenericType(assembly.GetType("Cursor")));
    Show("static override", () => typeof(Seeds).GetMethod("Of").MakeGenericMethod(assembly.GetType("Seed")).Invoke(null, null));
    Show("facts", () => $"{assembly.IsDynamic} {assembly.IsCollectible} {string.Join(" ", assembly.GetTypes().Select(t => t.Name))}");
}

static void Show(string name, Func<object> probe)
{
    try { Console.WriteLine($"{name}: {probe() ?? "null"}"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.GetType().Name}"); }
}

public interface ISeed { static abstract int Value(); }

public static class Seeds
{
    public static int Of<T>() where T : ISeed => T.Value();
    public static int Last(ReadOnlySpan<int> values) => values[^1];
}
