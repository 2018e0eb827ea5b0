// What TypeBuilder writes can be run, and read back by reflection.
using System;
using System.Collections;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading.Tasks;
using static System.Reflection.Emit.OpCodes;
using FA = System.Reflection.FieldAttributes;
using MA = System.Reflection.MethodAttributes;
using TA = System.Reflection.TypeAttributes;

public class NoteAttribute(string text, Type type) : Attribute
{
    public int[] Numbers { get; set; }
    public override string ToString() => $"{text} {type} {string.Join(",", Numbers ?? [])}";
}

public abstract class Animal { public abstract string Sound(); public virtual Animal Clone() => this; }
public static class Outer { public class Inner<T> { public static T Value; public static U Pass<U>(in U value, T[,] grid) => value; } }
public static class Counter { public static int Count; public static int Next() => ++Count; }

public static class EmittedTypes
{
    const MA Static = MA.Public | MA.Static, Virtual = MA.Public | MA.Virtual;

    static ModuleBuilder Module(string name) => AssemblyBuilder.DefineDynamicAssembly(new(name), AssemblyBuilderAccess.Run).DefineDynamicModule(name);
    static TypeBuilder Struct(ModuleBuilder module, string name) => module.DefineType(name, TA.Public | TA.Sealed | TA.SequentialLayout, typeof(ValueType));
    static object Invoke(Type type, string name, params object[] arguments) => type.GetMethod(name).Invoke(null, arguments);
    static string Join<T>(IEnumerable<T> items) => string.Join(", ", items);

    static CustomAttributeBuilder Attribute<T>(object[] arguments, params (string Name, object Value)[] fields) => new(
        typeof(T).GetConstructor(arguments.Select(argument => argument.GetType()).ToArray()), arguments,
        fields.Select(field => typeof(T).GetField(field.Name)).ToArray(), fields.Select(field => field.Value).ToArray());

    static MethodBuilder Define(TypeBuilder type, string name, MA flags, Type result, Type[] parameters, Action<ILGenerator> body)
    {
        var method = type.DefineMethod(name, flags, result, parameters);
        body(method.GetILGenerator());
        method.GetILGenerator().Emit(Ret);
        return method;
    }

    static void Show(string name, Func<object> run)
    {
        try { Console.WriteLine($"{name}: {run() ?? "null"}"); }
        catch (Exception e) { Console.WriteLine($"{name}: {e.GetBaseException().GetType().Name}"); }
    }

    static void Assemblies()
    {
        AppDomain.CurrentDomain.AssemblyLoad += (_, e) => { if (e.LoadedAssembly.GetName().Name == "Named") Console.WriteLine("loaded"); };
        var module = Module("Named, Version=1.2, Culture=de");
        var type = module.DefineType("A.B.C", TA.Public).CreateType();
        Console.WriteLine($"{type.AssemblyQualifiedName} {type.Assembly.IsDynamic} '{type.Assembly.Location}' {type.Module.ScopeName} {type.MetadataToken:x}");
        Console.WriteLine($"{type.Module.ModuleVersionId != Module("Other").ModuleVersionId} {type.Assembly.EntryPoint is null} {Join(type.Assembly.GetTypes())}");
        Show("listed", () => AppDomain.CurrentDomain.GetAssemblies().Contains(type.Assembly));
        Show("by name", () => Assembly.Load("Named"));
        Show("resources", () => type.Assembly.GetManifestResourceNames().Length);
        Show("odd name", () => type.Assembly.GetType(module.DefineType("Odd+Name,[1]").CreateType().FullName).Name);
    }

    static void Order()
    {
        var module = Module("Order");
        var (first, second) = (module.DefineType("First", TA.Public), module.DefineType("Second", TA.Public));
        var even = first.DefineMethod("Even", Static, typeof(bool), [typeof(int)]);
        var odd = second.DefineMethod("Odd", Static, typeof(bool), [typeof(int)]);
        foreach (var (from, to, atZero) in new[] { (even, odd, Ldc_I4_1), (odd, even, Ldc_I4_0) })
        {
            var il = from.GetILGenerator();
            var more = il.DefineLabel();
            il.Emit(Ldarg_0); il.Emit(Brtrue, more); il.Emit(atZero); il.Emit(Ret);
            il.MarkLabel(more); il.Emit(Ldarg_0); il.Emit(Ldc_I4_1); il.Emit(Sub); il.Emit(Call, to); il.Emit(Ret);
        }
        for (int i = 0; i < 6; i++) (i % 2 == 0 ? first : second).DefineField("F" + i, i % 3 == 0 ? second : typeof(long), FA.Public);
        var created = first.CreateType();
        Show("before it is created", () => created.Assembly.GetType("Second"));
        Show("types before", () => created.Assembly.GetTypes());
        Show("called before", () => Invoke(created, "Even", 7));
        second.CreateType();
        Show("interleaved", () => $"{Invoke(created, "Even", 7)} {Join(created.GetFields())} | {Join(created.Assembly.GetType("Second").GetFields())}");

        var (holder, part) = (Struct(module, "Holder"), Struct(module, "Parts.Part"));
        part.DefineField("X", typeof(long), FA.Public);
        holder.DefineField("A", part, FA.Public);
        holder.DefineField("B", part, FA.Public);
        ResolveEventHandler resolve = (_, e) => { Console.WriteLine($"resolving {e.Name}"); return part.CreateType().Assembly; };
        AppDomain.CurrentDomain.TypeResolve += resolve;
        Show("resolved", () => RuntimeHelpers.SizeOf(holder.CreateType().TypeHandle));
        AppDomain.CurrentDomain.TypeResolve -= resolve;

        var outer = module.DefineType("N.Enclosing", TA.Public);
        var inner = outer.DefineNestedType("Inner", TA.NestedPublic | TA.Sealed, typeof(ValueType));
        inner.DefineField("X", typeof(int), FA.Public);
        outer.DefineField("Held", inner, FA.Public);
        var early = inner.CreateType();
        Show("inner first", () => early.FullName);
        var later = outer.DefineNestedType("Later", TA.NestedPublic);
        var whole = outer.CreateType();
        Show("nested", () => $"{early.DeclaringType == whole} {Join(whole.GetNestedTypes())}");
        later.CreateType();
        Show("nested later", () => Join(whole.GetNestedTypes()));

        var global = module.DefineGlobalMethod("Global", Static, typeof(int), []);
        var data = module.DefineInitializedData("Data", [1, 2, 3, 4, 5], FA.Public);
        var scratch = module.DefineUninitializedData("Scratch", 8, FA.Public);
        var code = global.GetILGenerator();
        code.Emit(Ldsflda, scratch); code.Emit(Ldsflda, data); code.Emit(Ldc_I4_2); code.Emit(Cpblk); code.Emit(Ldsflda, scratch); code.Emit(Ldind_I4); code.Emit(Ret);
        Show("global before", () => whole.Module.GetMethod("Global"));
        module.CreateGlobalFunctions();
        Show("global", () => $"{whole.Module.GetMethod("Global").Invoke(null, null)} {Join(whole.Module.GetFields().Select(field => field.Name))}");
    }

    static void Faults()
    {
        var module = Module("Faults");
        void Create(string name, Action<TypeBuilder> change) => Show(name, () => { var type = module.DefineType(name, TA.Public); change(type); return type.CreateType(); });
        Create("uncreated parent", type => type.SetParent(module.DefineType("Parent", TA.Public)));
        Create("sealed parent", type => { type.DefineDefaultConstructor(MA.Public); type.SetParent(typeof(string)); });
        Create("abstract left", type => type.SetParent(typeof(Animal)));
        Create("interface left", type => type.AddInterfaceImplementation(typeof(IDisposable)));
        Create("class as interface", type => type.AddInterfaceImplementation(typeof(Animal)));
        Create("no body", type => type.DefineMethod("M", Static));
        Create("contains itself", type => { type.SetParent(typeof(ValueType)); type.DefineField("Self", type, FA.Public); });
        Create("span in a class", type => type.DefineField("Span", typeof(Span<int>), FA.Public));
        Create("wrong override", type =>
        {
            type.AddInterfaceImplementation(typeof(IDisposable));
            type.DefineMethodOverride(Define(type, "M", Virtual, null, [typeof(int)], _ => { }), typeof(IDisposable).GetMethod("Dispose"));
        });
        Create("override by a plain method", type =>
        {
            type.AddInterfaceImplementation(typeof(IDisposable));
            type.DefineMethodOverride(Define(type, "M", MA.Public, null, [], _ => { }), typeof(IDisposable).GetMethod("Dispose"));
        });
        Create("override of a stranger", type => type.DefineMethodOverride(Define(type, "M", Virtual, null, [], _ => { }), typeof(IDisposable).GetMethod("Dispose")));
        Create("covariant override", type =>
        {
            type.SetParent(typeof(Animal));
            Define(type, "Sound", Virtual, typeof(string), [], il => il.Emit(Ldstr, "moo"));
            type.DefineMethodOverride(Define(type, "Clone", Virtual | MA.NewSlot, type, [], il => il.Emit(Ldarg_0)), typeof(Animal).GetMethod("Clone"));
        });
    }

    static void Generics()
    {
        var module = Module("Generics");
        var box = module.DefineType("Box`1", TA.Public);
        var t = box.DefineGenericParameters("T")[0];
        t.SetInterfaceConstraints(typeof(IComparable<>).MakeGenericType(t));
        box.AddInterfaceImplementation(typeof(IEquatable<>).MakeGenericType(t));
        var field = box.DefineField("Value", t, FA.Public);
        Define(box, "Equals", Virtual, typeof(bool), [t], il =>
        {
            il.Emit(Ldarg_0); il.Emit(Ldflda, field); il.Emit(Ldarg_1); il.Emit(Constrained, t);
            il.Emit(Callvirt, TypeBuilder.GetMethod(typeof(IComparable<>).MakeGenericType(t), typeof(IComparable<>).GetMethod("CompareTo")));
            il.Emit(Ldc_I4_0); il.Emit(Ceq);
        });
        var make = box.DefineMethod("Make", Static);
        var u = make.DefineGenericParameters("U")[0];
        u.SetGenericParameterAttributes(GenericParameterAttributes.DefaultConstructorConstraint);
        make.SetReturnType(u);
        make.GetILGenerator().Emit(Call, typeof(Activator).GetMethod("CreateInstance", []).MakeGenericMethod(u));
        make.GetILGenerator().Emit(Ret);

        var user = Module("User").DefineType("User", TA.Public);
        Define(user, "Run", Static, typeof(object), [], il => il.Emit(Call, TypeBuilder.GetMethod(box.MakeGenericType(typeof(int)), make).MakeGenericMethod(typeof(List<string>))));
        Define(user, "Nested", Static, typeof(int), [], il =>
        {
            var inner = typeof(Outer.Inner<int>);
            var grid = ((ModuleBuilder)user.Module).GetArrayMethod(typeof(int[,]), ".ctor", CallingConventions.HasThis, null, [typeof(int), typeof(int)]);
            il.Emit(Ldc_I4, 42); il.Emit(Stsfld, inner.GetField("Value")); il.Emit(Ldsflda, inner.GetField("Value"));
            il.Emit(Ldc_I4_2); il.Emit(Ldc_I4_3); il.Emit(Newobj, grid); il.Emit(Call, inner.GetMethod("Pass").MakeGenericMethod(typeof(int)));
        });
        var (definition, used) = (box.CreateType(), user.CreateType());
        var instance = (IEquatable<int>)Activator.CreateInstance(definition.MakeGenericType(typeof(int)));
        Show("generic", () => $"{instance} {instance.Equals(0)} {instance.Equals(1)} {Join(definition.GetGenericArguments()[0].GetGenericParameterConstraints())}");
        Show("constraint", () => definition.MakeGenericType(typeof(object)));
        Show("across assemblies", () => $"{Invoke(used, "Run")} {Invoke(used, "Nested")}");
    }

    static void Members()
    {
        var module = Module("Members");
        var note = new CustomAttributeBuilder(typeof(NoteAttribute).GetConstructors()[0], ["hello", typeof(List<int>)], [typeof(NoteAttribute).GetProperty("Numbers")], [new[] { 1, 2 }]);
        ((AssemblyBuilder)module.Assembly).SetCustomAttribute(note);
        module.SetCustomAttribute(note);
        var colors = module.DefineEnum("Color", TA.Public, typeof(short));
        colors.DefineLiteral("Red", (short)1); colors.DefineLiteral("Blue", (short)-2);
        Show("enum", () => Join(Enum.GetValues(colors.CreateType()).Cast<object>()));

        var type = module.DefineType("Members", TA.Public);
        type.SetCustomAttribute(note);
        type.SetCustomAttribute(Attribute<SerializableAttribute>([]));
        foreach (var value in new object[] { true, 'c', -1.5f, long.MinValue, "text", "", DayOfWeek.Friday, null })
            type.DefineField("K", value?.GetType() ?? typeof(object), FA.Public | FA.Static | FA.Literal).SetConstant(value);
        var state = type.DefineField("State", typeof(int), [typeof(IsVolatile)], null, FA.Private | FA.Static);
        var initializer = type.DefineTypeInitializer().GetILGenerator();
        initializer.Emit(Ldc_I4_7); initializer.Emit(Stsfld, state); initializer.Emit(Ret);
        type.DefineEvent("Changed", EventAttributes.None, typeof(Action<int>)).SetAddOnMethod(Define(type, "add_Changed", Static, null, [typeof(Action<int>)], _ => { }));
        var property = type.DefineProperty("Size", PropertyAttributes.None, typeof(int), null);
        property.SetGetMethod(Define(type, "get_Size", Static | MA.SpecialName, typeof(int), [], il => il.Emit(Ldsfld, state)));
        property.SetCustomAttribute(note);
        var guarded = Define(type, "Guarded", Static, typeof(string), [typeof(int), typeof(int[])], il =>
        {
            il.DeclareLocal(typeof(string));
            il.BeginExceptionBlock(); il.ThrowException(typeof(IOException));
            il.BeginExceptFilterBlock(); il.Emit(Pop); il.Emit(Ldarg_0); il.BeginCatchBlock(null); il.Emit(Pop); il.Emit(Ldstr, "filtered"); il.Emit(Stloc_0);
            il.BeginCatchBlock(typeof(IOException)); il.Emit(Callvirt, typeof(Exception).GetMethod("get_StackTrace")); il.Emit(Stloc_0);
            il.BeginFinallyBlock(); il.EndExceptionBlock(); il.Emit(Ldloc_0);
        });
        guarded.SetCustomAttribute(Attribute<MethodImplAttribute>([MethodImplOptions.NoInlining]));
        guarded.DefineParameter(2, ParameterAttributes.None, "items").SetCustomAttribute(Attribute<MarshalAsAttribute>([UnmanagedType.LPArray], ("SizeConst", 4), ("ArraySubType", UnmanagedType.I4)));
        var first = guarded.DefineParameter(1, ParameterAttributes.Optional, "verdict");
        first.SetConstant(1);
        first.SetCustomAttribute(Attribute<InAttribute>([]));
        guarded.DefineParameter(0, ParameterAttributes.None, null).SetCustomAttribute(note);
        type.DefinePInvokeMethod("Abs", "libc", "abs", Static, CallingConventions.Standard, typeof(int), [typeof(int)], CallingConvention.Cdecl, CharSet.Ansi).SetImplementationFlags(MethodImplAttributes.PreserveSig);
        type.DefineMethod("Length", Static, typeof(nint), [typeof(string)]).SetCustomAttribute(Attribute<DllImportAttribute>(["libc"], ("EntryPoint", "strlen"), ("CharSet", CharSet.Ansi), ("SetLastError", true)));

        var made = type.CreateType();
        var method = made.GetMethod("Guarded");
        ICustomAttributeProvider[] holders = [made.Assembly, made.Module, made, made.GetProperty("Size"), method.ReturnParameter];
        Show("attributes", () => Join(holders.Select(holder => holder.GetCustomAttributes(typeof(NoteAttribute), false).Single())));
        Show("flags", () => $"{made.Attributes} | {made.TypeInitializer.Attributes} | {made.GetFields()[0].Attributes} | {method.MethodImplementationFlags}");
        Show("constants", () => Join(made.GetFields().Select(field => field.GetValue(null))));
        Show("modifiers", () => Join(made.GetField("State", BindingFlags.NonPublic | BindingFlags.Static).GetRequiredCustomModifiers()));
        Show("property", () => $"{made.GetProperty("Size").GetValue(null)} {made.GetEvent("Changed")} {made.GetEvent("Changed").AddMethod}");
        Show("parameters", () => Join(method.GetParameters().Select(parameter => $"{parameter} {parameter.Attributes} {parameter.DefaultValue} {parameter.GetCustomAttribute<MarshalAsAttribute>()?.SizeConst}")));
        Show("clauses", () => $"{Invoke(made, "Guarded", Type.Missing, null)} {Invoke(made, "Guarded", 0, null)} {Join(method.GetMethodBody().ExceptionHandlingClauses)}");
        Show("imports", () => $"{Invoke(made, "Abs", -4)} {Invoke(made, "Length", "four")} {made.GetMethod("Length").GetCustomAttribute<DllImportAttribute>().SetLastError}");

        var union = module.DefineType("Union", TA.Public | TA.Sealed | TA.ExplicitLayout, typeof(ValueType), PackingSize.Size1, 13);
        union.DefineField("Whole", typeof(int), FA.Public).SetOffset(4);
        union.DefineField("Low", typeof(byte), FA.Public).SetCustomAttribute(Attribute<FieldOffsetAttribute>([5]));
        var packed = Struct(module, "Packed");
        packed.SetCustomAttribute(Attribute<StructLayoutAttribute>([LayoutKind.Sequential], ("Pack", 2), ("CharSet", CharSet.Unicode)));
        packed.DefineField("A", typeof(byte), FA.Public);
        packed.DefineField("B", typeof(string), FA.Public).SetCustomAttribute(Attribute<MarshalAsAttribute>([UnmanagedType.ByValTStr], ("SizeConst", 5)));
        Show("layout", () => $"{Marshal.SizeOf(union.CreateType())} {Marshal.OffsetOf(union.CreateType(), "Low")} {Marshal.SizeOf(packed.CreateType())}");
    }

    // Both copies of this assembly have the same name, and each reference must lead to the one that was passed.
    static void Contexts()
    {
        var copy = new AssemblyLoadContext("copy").LoadFromAssemblyPath(typeof(Counter).Assembly.Location).GetType("Counter");
        Counter.Count = 100;
        var type = Module("Contexts").DefineType("Both", TA.Public);
        Define(type, "Next", Static, typeof(int), [], il => il.Emit(Call, copy.GetMethod("Next")));
        Show("other context", () => $"{Invoke(type.CreateType(), "Next")} {Counter.Count}");
    }

    static void Threads()
    {
        var module = Module("Threads");
        var results = new int[40];
        Parallel.For(0, results.Length, i =>
        {
            var type = module.DefineType("T" + i, TA.Public);
            Define(type, "Get", Static, typeof(int), [], il => { il.Emit(Ldstr, new string('x', i)); il.Emit(Call, typeof(string).GetMethod("get_Length")); });
            results[i] = (int)Invoke(type.CreateType(), "Get");
        });
        Show("threads", () => results.Sum());
    }

    static void DynamicMethods()
    {
        var method = new DynamicMethod("Thrower", typeof(object), [typeof(string), typeof(int).MakeByRefType()], typeof(EmittedTypes));
        method.GetILGenerator().ThrowException(typeof(InvalidOperationException));
        try { method.Invoke(null, ["x", 1]); }
        catch (TargetInvocationException e) { Console.WriteLine($"{e.InnerException.StackTrace.Split('\n')[0]} | {e.InnerException.TargetSite}"); }

        var walker = new DynamicMethod("Walker", typeof(object), [typeof(string)]);
        var il = walker.GetILGenerator();
        il.Emit(Newobj, typeof(System.Diagnostics.StackFrame).GetConstructor([])); il.Emit(Ret);
        var closed = walker.CreateDelegate<Func<object>>("target");
        Show("frame", () => ((System.Diagnostics.StackFrame)closed()).GetMethod());
        Show("delegate", () => $"{closed.Method} {closed.Target} {closed.Method.Module.Assembly.GetName().Name} {closed.Equals(walker.CreateDelegate<Func<object>>("target"))}");
        Show("wrong delegate", () => walker.CreateDelegate<Action>());
    }

    static void Main()
    {
        foreach (var part in new[] { Assemblies, Order, Faults, Generics, Members, Contexts, Threads, DynamicMethods }) part();
    }
}
