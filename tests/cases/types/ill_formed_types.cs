// Definitions that no compiler writes: which of them load, and what running them does.
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.Loader;
using static System.Reflection.GenericParameterAttributes;
using MA = System.Reflection.MethodAttributes;
using TA = System.Reflection.TypeAttributes;

public interface IBox<T> { }
public class Base { public virtual int Get() => 1; }
public class Middle : Base { public override int Get() => 2; }

static class Program
{
    const MA Virtual = MA.Public | MA.Virtual | MA.NewSlot, Abstract = Virtual | MA.Abstract, Static = MA.Public | MA.Static;
    const TA Interface = TA.Interface | TA.Abstract;

    static void Try(string what, TA flags, Type parent, Action<TypeBuilder> fill, Func<Type, object> use = null)
    {
        var assembly = new PersistedAssemblyBuilder(new AssemblyName("Faulty"), typeof(object).Assembly);
        TypeBuilder type = assembly.DefineDynamicModule("Faulty").DefineType("Subject", TA.Public | flags, parent);
        fill(type);
        type.CreateType();
        var file = new MemoryStream();
        assembly.Save(file);
        file.Position = 0;
        try
        {
            Type loaded = new AssemblyLoadContext(what).LoadFromStream(file).GetType("Subject", true);
            Console.WriteLine($"{what}: {use?.Invoke(loaded) ?? "loads"}");
        }
        catch (Exception e) { Console.WriteLine($"{what}: {e.GetBaseException().GetType().Name}"); }
    }

    static MethodBuilder Returns(TypeBuilder type, string name, MA flags, int result = 0)
    {
        MethodBuilder method = type.DefineMethod(name, flags, typeof(int), []);
        method.GetILGenerator().Emit(OpCodes.Ldc_I4, result);
        method.GetILGenerator().Emit(OpCodes.Ret);
        return method;
    }

    static Type Parameter(TypeBuilder type, GenericParameterAttributes flags = None)
    {
        GenericTypeParameterBuilder parameter = type.DefineGenericParameters("T")[0];
        parameter.SetGenericParameterAttributes(flags);
        return parameter;
    }

    static void Variance(string what, GenericParameterAttributes flags, Func<Type, Type> result) =>
        Try(what, Interface, null, t => t.DefineMethod("M", Abstract, result(Parameter(t, flags)), []));

    static void Code(string what, Action<ILGenerator> write) => Try(what, 0, null, t =>
    {
        ILGenerator il = t.DefineMethod("Run", Static).GetILGenerator();
        write(il);
        il.Emit(OpCodes.Ret);
    }, type => type.GetMethod("Run").Invoke(null, null));

    static void Main()
    {
        Variance("covariant result", Covariant, t => t.MakeArrayType());
        Variance("contravariant result", Contravariant, t => t);
        Variance("contravariant twice", Contravariant, t => typeof(Action<>).MakeGenericType(t));
        Variance("in an invariant class", Covariant, t => typeof(List<>).MakeGenericType(t));
        Variance("by reference", Covariant, t => t.MakeByRefType());
        Try("variant base interface", Interface, null, t => t.AddInterfaceImplementation(typeof(IComparer<>).MakeGenericType(Parameter(t, Covariant))));
        Try("variant class", 0, null, t => Parameter(t, Covariant));
        Try("circular constraints", 0, null, t =>
        {
            var both = t.DefineGenericParameters("T", "U");
            both[0].SetBaseTypeConstraint(both[1]);
            both[1].SetBaseTypeConstraint(both[0]);
        });
        Try("expands for ever", 0, null, t =>
        {
            Type item = Parameter(t);
            t.AddInterfaceImplementation(typeof(IBox<>).MakeGenericType(t.MakeGenericType(item.MakeArrayType())));
        });
        foreach (Type second in new[] { typeof(int), typeof(string) })
            Try($"interfaces over Int32 and {second.Name}", 0, null, t =>
            {
                foreach (Type parameter in t.DefineGenericParameters("T", "U"))
                    t.AddInterfaceImplementation(typeof(IBox<>).MakeGenericType(parameter));
            }, type => type.MakeGenericType(typeof(int), second).GetInterfaces().Length);
        Try("generic with explicit layout", TA.ExplicitLayout, null, t => Parameter(t));
        Try("field in an interface", Interface, null, t => t.DefineField("F", typeof(int), FieldAttributes.Public));
        Try("synchronized in a struct", TA.Sealed, typeof(ValueType), t => Returns(t, "M", MA.Public).SetImplementationFlags(MethodImplAttributes.Synchronized));
        Try("one slot overridden twice", 0, typeof(Middle), t =>
        {
            t.DefineMethodOverride(Returns(t, "A", Virtual), typeof(Base).GetMethod("Get"));
            t.DefineMethodOverride(Returns(t, "B", Virtual), typeof(Middle).GetMethod("Get"));
        });
        Code("generic type with no arguments", il => { il.Emit(OpCodes.Ldc_I4_1); il.Emit(OpCodes.Newarr, typeof(List<>)); il.Emit(OpCodes.Pop); });
        Code("boxed span", il => { il.Emit(OpCodes.Ldloc, il.DeclareLocal(typeof(Span<int>))); il.Emit(OpCodes.Box, typeof(Span<int>)); il.Emit(OpCodes.Pop); });
        Code("virtual method called directly", il =>
        {
            il.Emit(OpCodes.Ldtoken, typeof(int));
            il.Emit(OpCodes.Call, typeof(Type).GetMethod("GetTypeFromHandle"));
            il.Emit(OpCodes.Call, typeof(Type).GetMethod("get_TypeHandle"));
            il.Emit(OpCodes.Pop);
        });
        try { Activator.CreateInstance(typeof(Action), null, IntPtr.Zero); }
        catch (TargetInvocationException e) { Console.WriteLine($"delegate to nothing: {e.InnerException.GetType().Name}"); }
    }
}
