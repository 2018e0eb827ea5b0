// Small things that the class library asks of the runtime.
using System;
using System.IO;
using System.Runtime;
using System.Runtime.InteropServices;

Console.WriteLine(new FileNotFoundException(null, "a.txt").Message);
Console.WriteLine(new FileLoadException(null, "b.dll").Message);
Console.WriteLine(new BadImageFormatException(null, "c.dll").Message);
Console.WriteLine(new TypeLoadException().Message);
Console.WriteLine($"{Marshal.GetExceptionCode()} {Marshal.GetExceptionPointers()}");
Console.WriteLine(Math.Cbrt(double.Parse("2.5")) == Cold.cbrt(2.5));

long methods = JitInfo.GetCompiledMethodCount(true), bytes = JitInfo.GetCompiledILBytes(true);
TimeSpan time = JitInfo.GetCompilationTime(true);
System.Runtime.CompilerServices.RuntimeHelpers.PrepareMethod(typeof(Cold).GetMethod("Twice").MethodHandle);
bool compiled = JitInfo.GetCompiledMethodCount(true) > methods && JitInfo.GetCompiledILBytes(true) > bytes && JitInfo.GetCompilationTime(true) > time;
Console.WriteLine($"counted: {compiled || Environment.GetEnvironmentVariable("CLARET_TIER") == "interpret" || Environment.GetEnvironmentVariable("CLARET_CACHE") == "on"}");
Console.WriteLine($"the process's count includes the thread's: {JitInfo.GetCompiledMethodCount(true) <= JitInfo.GetCompiledMethodCount()}");

class Cold
{
    [DllImport("libm.so.6")] public static extern double cbrt(double x);
    public static int Twice(int x) => 2 * x;
}
