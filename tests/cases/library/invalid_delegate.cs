// A delegate whose constructor claims a result is refused, as it loads or as the constructor is compiled.
using System;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;

var assembly = new PersistedAssemblyBuilder(new AssemblyName("odd"), typeof(object).Assembly);
TypeBuilder type = assembly.DefineDynamicModule("odd").DefineType("Odd", TypeAttributes.Public | TypeAttributes.Sealed, typeof(MulticastDelegate));
Type[] parameters = [typeof(object), typeof(nint)];
type.DefineConstructor(MethodAttributes.Public, CallingConventions.Standard, parameters).SetImplementationFlags(MethodImplAttributes.Runtime);
type.DefineMethod("Invoke", MethodAttributes.Public | MethodAttributes.Virtual).SetImplementationFlags(MethodImplAttributes.Runtime);
type.CreateType();
var stream = new MemoryStream();
assembly.Save(stream);
byte[] image = stream.ToArray();
// instance void (object, native int) becomes instance int32 (object, native int).
image[image.AsSpan().IndexOf<byte>([0x20, 2, 1, 0x1C, 0x18]) + 2] = 8;
try
{
    var constructor = Assembly.Load(image).GetType("Odd", true).GetConstructors()[0];
    System.Runtime.CompilerServices.RuntimeHelpers.PrepareMethod(constructor.MethodHandle);
    Console.WriteLine("accepted");
}
catch (Exception error) when (error is TypeLoadException or InvalidProgramException)
{
    Console.WriteLine("refused");
}
