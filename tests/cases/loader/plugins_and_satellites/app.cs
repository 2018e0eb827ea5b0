using System;
using System.IO;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

class PluginContext(string path) : AssemblyLoadContext("plugin")
{
    readonly AssemblyDependencyResolver resolver = new(path);
    protected override Assembly Load(AssemblyName name) =>
        resolver.ResolveAssemblyToPath(name) is { } file && name.CultureName is null or "" ? LoadFromAssemblyPath(file) : null;
}

class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)] static string UseLate() => Late.Word;
    static string Outcome(Func<object> f) { try { return f().ToString(); } catch (Exception e) { return e.GetType().Name; } }

    static void Main()
    {
        AppDomain.CurrentDomain.AssemblyLoad += (_, e) =>
        {
            if (!e.LoadedAssembly.FullName.StartsWith("System") && !e.LoadedAssembly.FullName.StartsWith("Microsoft"))
                Console.WriteLine($"  loaded {e.LoadedAssembly.GetName().Name} into {AssemblyLoadContext.GetLoadContext(e.LoadedAssembly).Name}");
        };
        string path = Path.GetFullPath("plugin/Plugin.dll");
        Assembly plugin = new PluginContext(path).LoadFromAssemblyName(new("Plugin"));
        Console.WriteLine($"plug-in: {plugin.GetType("Plugin").GetMethod("Run").Invoke(null, null)}");
        Console.WriteLine($"satellites: {Outcome(() => plugin.GetSatelliteAssembly(new("fr")))} {Outcome(() => plugin.GetSatelliteAssembly(new("de")))}");
        Console.WriteLine($"not shared: {Outcome(() => Assembly.Load("Helper"))} no component: {Outcome(() => new AssemblyDependencyResolver("/absent/x.dll"))}");

        AssemblyLoadContext.Default.Resolving += (context, name) => name.Name == "Late" ? context.LoadFromAssemblyPath(Path.GetFullPath("hidden/Late.dll")) : null;
        Console.WriteLine($"resolved: {UseLate()} older {Assembly.Load("Late, Version=1.0").GetName().Version} newer {Outcome(() => Assembly.Load("System.Linq, Version=99.0.0.0"))}");
        Console.WriteLine($"own file: {Assembly.LoadFrom(typeof(Program).Assembly.Location) == typeof(Program).Assembly} bytes {Assembly.Load(File.ReadAllBytes(path)) == plugin}");
        Assembly withSymbols = Assembly.Load(File.ReadAllBytes("hidden/Late.dll"), File.ReadAllBytes("hidden/Late.pdb"));
        Console.WriteLine($"symbols from memory: line {withSymbols.GetType("Late").GetMethod("Line").Invoke(null, null)}");
    }
}
