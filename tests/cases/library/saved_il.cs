// IL that only other compilers write, in an assembly that is saved to a file and loaded from it.
// The last four results are .NET's. It faults on the first two, as this writer marks the data read-only.
// Claret's own: dotnet crashes on a write to an image's data. The lines after those are its own.
using System;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using static System.Reflection.Emit.OpCodes;

var assembly = new PersistedAssemblyBuilder(new AssemblyName("Saved"), typeof(object).Assembly);
var type = assembly.DefineDynamicModule("Saved").DefineType("T", TypeAttributes.Public);
ILGenerator Method(string name) => type.DefineMethod(name, MethodAttributes.Public | MethodAttributes.Static, typeof(object), []).GetILGenerator();

var data = type.DefineInitializedData("Data", [40, 0, 0, 0], FieldAttributes.Static);
var constant = type.DefineField("Constant", typeof(double), FieldAttributes.Static | FieldAttributes.Literal);
constant.SetConstant(1.5);
var il = Method("WritesImageData");
il.Emit(Ldsflda, data); il.Emit(Dup); il.Emit(Ldind_I4); il.Emit(Ldc_I4_1); il.Emit(Add); il.Emit(Stind_I4);
il.Emit(Ldsflda, data); il.Emit(Ldind_I4); il.Emit(Box, typeof(int)); il.Emit(Ret);

il = Method("TailCallOnBox");
il.Emit(Ldc_I4, 1234); il.Emit(Box, typeof(int)); il.Emit(Tailcall); il.Emit(Callvirt, typeof(object).GetMethod("ToString")); il.Emit(Ret);

var initialize = type.DefineMethod("Initialize", MethodAttributes.Public, typeof(void), []);
initialize.GetILGenerator().Emit(Ret);
il = Method("NewobjOfPlainMethod");
il.Emit(Newobj, initialize); il.Emit(Ret);

il = Method("LoadsLiteralField");
il.Emit(Ldsfld, constant); il.Emit(Box, typeof(double)); il.Emit(Ret);

il = Method("ArrayOfVoid");
il.Emit(Ldc_I4_1); il.Emit(Newarr, typeof(void)); il.Emit(Ret);

type.CreateType();
assembly.Save("Saved.dll");
var loaded = Assembly.LoadFile(Path.GetFullPath("Saved.dll")).GetType("T");
foreach (string name in (string[])["WritesImageData", "WritesImageData", "TailCallOnBox", "NewobjOfPlainMethod", "LoadsLiteralField", "ArrayOfVoid"])
    try { Console.WriteLine($"{name}: {loaded.GetMethod(name).Invoke(null, null)}"); }
    catch (TargetInvocationException e) { Console.WriteLine($"{name}: {e.InnerException.GetType().Name}"); }
