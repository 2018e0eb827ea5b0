// What CreateType accepts and refuses, and which flags it keeps.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;

var module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Made"), AssemblyBuilderAccess.Run).DefineDynamicModule("module");
const BindingFlags All = (BindingFlags)60;

Show("open struct as parent", type => { type.SetParent(typeof(ArraySegment<>)); return type.CreateType(); });
Show("open struct as interface", type => { type.AddInterfaceImplementation(typeof(ArraySegment<>)); return type.CreateType(); });
Show("parameter as interface", type => { type.AddInterfaceImplementation(typeof(List<>).GetGenericArguments()[0]); return type.CreateType(); });
Show("interface with parent", _ => module.DefineType("I", TypeAttributes.Interface | TypeAttributes.Abstract, typeof(Uri)).CreateType());
Show("abstract method", _ =>
{
    var type = module.DefineType("IAbstract", TypeAttributes.Interface | TypeAttributes.Abstract);
    type.DefineMethod("M", MethodAttributes.Public | MethodAttributes.Abstract | MethodAttributes.Virtual);
    return type.CreateType().GetMethod("M").GetMethodBody() == null;
});
Show("field access", type => { type.DefineField("f", typeof(int), FieldAttributes.FieldAccessMask); return type.CreateType(); });
Show("instance literal", type => { type.DefineField("f", typeof(int), FieldAttributes.Literal); return type.CreateType().GetFields(All).Length; });
Show("no offset", type => { type.DefineField("f", typeof(int), FieldAttributes.Public).SetOffset(-1); return "set"; });
Show("vararg initializer", type =>
{
    type.DefineConstructor(MethodAttributes.Static, CallingConventions.VarArgs, []).GetILGenerator().Emit(OpCodes.Ret);
    return type.CreateType();
});
Show("override of an open interface", type =>
{
    var method = type.DefineMethod("M", MethodAttributes.Public | MethodAttributes.Virtual, typeof(void), []);
    method.GetILGenerator().Emit(OpCodes.Ret);
    type.DefineMethodOverride(method, typeof(ICollection<>).GetMethod("Clear"));
    return type.CreateType();
});
Show("property flags", type => { type.DefineProperty("P", (PropertyAttributes)0xF600, typeof(int), []); return type.CreateType().GetProperties(All)[0].Attributes; });
Show("all flags", type => { type.DefineProperty("P", (PropertyAttributes)(-1), typeof(int), []); return type.CreateType().GetProperties(All)[0].Attributes; });
Show("enum over an enum", _ => Enum.GetUnderlyingType(module.DefineEnum("E", TypeAttributes.Public, typeof(DayOfWeek)).CreateType()));
Show("enum over a struct", _ => module.DefineEnum("F", TypeAttributes.Public, typeof(Guid)).CreateType());
try { module.GetType("E").Assembly.GetTypes(); }
catch (ReflectionTypeLoadException e) { Console.WriteLine(e.Message.Split('\n')[0]); }

void Show(string name, Func<TypeBuilder, object> probe)
{
    try { Console.WriteLine($"{name}: {probe(module.DefineType(name, TypeAttributes.Public))}"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.GetType().Name}"); }
}
