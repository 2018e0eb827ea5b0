using System;
using System.Globalization;
using System.IO;
using System.Reflection;
using System.Runtime.Loader;

static void Show(string what, Func<object> get)
{
    try
    {
        object result = get();
        if (result is Assembly found)
            result = $"{found.GetName().Name} {found.GetName().CultureName} in {AssemblyLoadContext.GetLoadContext(found).GetType().Name}";
        Console.WriteLine($"{what}: {result}");
    }
    catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name} {e.HResult:x} {e.InnerException?.GetType().Name}"); }
}

static int Ask() => Answer.Get();

string words = Path.GetFullPath("plugin/Words.dll"), answer = Path.GetFullPath("ref/Answer.dll");
if (args.Length > 0)
{
    Show("through another context", () => new AssemblyLoadContext(null).LoadFromAssemblyName(new("Words.resources, Culture=de")));
    Show("default", () => Assembly.Load("Words.resources, Culture=fr-CA"));
    Show("reference by name", () => Assembly.Load("Answer"));
    Show("reference by a call", () => Ask());
    return;
}
foreach (string culture in new[] { "de", "fr-CA", "it", "nl" })
    Show(culture, () => new Plugins(words).LoadFromAssemblyName(new($"Words.resources, Culture={culture}")));
Show("too new", () => new Plugins(words).LoadFromAssemblyName(new("Words.resources, Version=3.0.0.0, Culture=de")));
Show("no parent", () => new Plugins(words).LoadFromAssemblyName(new("Other.resources, Culture=de")));
var resolving = new AssemblyLoadContext(null);
resolving.Resolving += (context, name) =>
{
    Console.WriteLine($"  resolving {name.Name}");
    return name.Name == "Words" ? context.LoadFromAssemblyPath(words) : null;
};
Show("parent from an event", () => resolving.LoadFromAssemblyName(new("Words.resources, Culture=de")));
Show("of a file", () => Assembly.LoadFile(words).GetSatelliteAssembly(new CultureInfo("de")));
Show("of bytes", () => Assembly.Load(File.ReadAllBytes(words)).GetSatelliteAssembly(new CultureInfo("de")));

Show("reference by LoadFrom", () => Assembly.LoadFrom(answer));
Show("reference by LoadFile", () => Assembly.LoadFile(answer));
Show("reference from bytes", () => Assembly.Load(File.ReadAllBytes(answer)));
Show("reference in a context", () => new AssemblyLoadContext(null, true).LoadFromAssemblyPath(answer));
Show("listed", () => Array.Exists(AppDomain.CurrentDomain.GetAssemblies(), each => each.GetName().Name == "Answer"));

class Plugins(string words) : AssemblyLoadContext
{
    protected override Assembly Load(AssemblyName name)
    {
        Console.WriteLine($"  asked for {name}");
        return name.Name == "Words" ? LoadFromAssemblyPath(words) : null;
    }
}
