using System;
using System.Linq;
using System.Reflection;
using System.Runtime;
using System.Runtime.CompilerServices;

static class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int UseLib() => Lib.Next(41);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string UseHidden() => Hidden.Name();

    static void Main()
    {
        AppDomain.CurrentDomain.AssemblyResolve += (_, _) => Assembly.LoadFrom("elsewhere/Hidden.dll");
        Console.WriteLine(AppDomain.CurrentDomain.GetAssemblies().Any(assembly => assembly.GetName().Name == "Lib"));
        Console.WriteLine(UseLib());
        Console.WriteLine(UseHidden());
        long before = JitInfo.GetCompiledMethodCount(currentThread: true);
        Assembly.LoadFrom("elsewhere/Late.dll");
        Console.WriteLine(JitInfo.GetCompiledMethodCount(currentThread: true) - before);
    }
}
