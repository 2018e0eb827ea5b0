using System;
using System.Globalization;
using System.IO;
using System.Reflection;
using System.Resources;
using System.Runtime.Loader;

static void Greet(string what, Assembly words)
{
    Console.WriteLine(what);
    foreach (string culture in new[] { "de", "de-AT", "fr" })
        Console.WriteLine("  " + new ResourceManager("Words", words).GetString("Hello", new CultureInfo(culture)));
}

string path = Path.GetFullPath("plugin/Words.dll");
AppDomain.CurrentDomain.AssemblyResolve += (_, e) =>
{
    Console.WriteLine($"  AssemblyResolve {e.Name} for {e.RequestingAssembly?.GetName().Name}");
    return null;
};
Greet("collectible", new AssemblyLoadContext(null, true).LoadFromAssemblyPath(path));
var context = new AssemblyLoadContext(null);
context.Resolving += (_, name) =>
{
    Console.WriteLine($"  Resolving {name}");
    return name.CultureName == "de" ? context.LoadFromAssemblyPath(Path.GetFullPath("plugin/de/Words.resources.dll")) : null;
};
Greet("stream", context.LoadFromStream(File.OpenRead(path)));
Greet("file", Assembly.LoadFile(path));
Greet("from", Assembly.LoadFrom(path));
