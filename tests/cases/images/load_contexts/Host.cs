using System;
using System.IO;
using System.Reflection;
using System.Runtime.Loader;

class Context(string way) : AssemblyLoadContext(way != "lasting")
{
    public Assembly Open(string path) =>
        way == "bytes" ? LoadFromStream(new MemoryStream(File.ReadAllBytes(path))) : LoadFromAssemblyPath(Path.GetFullPath(path));

    protected override Assembly Load(AssemblyName name)
    {
        Console.Write($"[{name.Name}] ");
        var path = $"plugin/{name.Name}.dll";
        return File.Exists(path) ? Open(path) : null;
    }

    static void Main(string[] arguments)
    {
        Lib.Calls = 100;
        for (int round = 0; round < 2; round++)
        {
            var context = new Context(arguments[0]);
            Console.WriteLine(context.Open("plugin/Plugin.dll").GetType("Plugin").GetMethod("Run").Invoke(null, null));
            if (context.IsCollectible) context.Unload();
            GC.Collect();
        }
    }
}
