using System;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.Loader;

static void Show(string what, Func<object> get)
{
    try { Console.WriteLine($"{what}: {get() ?? "null"}"); }
    catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name} {e.InnerException?.GetType().Name}"); }
}

AssemblyLoadContext.Default.Resolving += (_, name) =>
{
    Console.WriteLine($"  Resolving {name.Name}");
    return name.Name == "Second" ? throw new FileNotFoundException() : null;
};
AppDomain.CurrentDomain.AssemblyResolve += (_, e) =>
{
    string name = new AssemblyName(e.Name).Name;
    Console.WriteLine($"  AssemblyResolve {name} for {e.RequestingAssembly?.GetName().Name}");
    return name switch
    {
        "Thrown" => throw new InvalidOperationException(),
        "Late" or "Second" => Assembly.LoadFile(Path.GetFullPath("elsewhere/Late.dll")),
        "Nested" => Assembly.Load("Inner"),
        "Collectible" => new AssemblyLoadContext(null, true).LoadFromAssemblyPath(Path.GetFullPath("elsewhere/Thrown.dll")),
        "Built" => AssemblyBuilder.DefineDynamicAssembly(new("Built"), AssemblyBuilderAccess.Run),
        _ => null,
    };
};
Show("renamed", () => RenamedClass.Get());
Show("older", () => OlderClass.Get());
Show("handler throws", () => ThrownClass.Get());
Show("from a handler", () => LateClass.Get());
Show("forwarded to nothing", () => MovedClass.Get());
Show("module initializer throws", () => InitializedClass.Get());
Show("after Resolving found no file", () => Assembly.Load("Second").GetName().Name);
Show("handler loads another", () => Assembly.Load("Nested"));
Show("collectible", () => Assembly.Load("Collectible").GetName().Name);
Show("dynamic", () => Assembly.Load("Built").GetName().Name);
Show("type of no file", () => Type.GetType("Some, Nothing"));
Show("forwarded type", () => Type.GetType("MovedClass, Moved"));
Show("forwarded types", () => Assembly.Load("Moved").GetForwardedTypes());
Show("folder", () => Assembly.LoadFrom("elsewhere"));
Show("no bytes", () => Assembly.Load(new byte[0]));
Show("half a file", () => Assembly.Load(File.ReadAllBytes("Older.dll")[..700]));
Show("method with no body", () => { Bodiless.Method(); return 0; });

static class Bodiless { public static extern void Method(); }
