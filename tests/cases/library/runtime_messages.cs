// What the runtime says and does about assemblies that are loaded twice or from memory, and about sizes that are too large.
using System;
using System.IO;
using System.Reflection;
using System.Runtime.Loader;

var own = typeof(Thing).Assembly;
byte[] image = File.ReadAllBytes(own.Location);
Show("from memory", () => (Thing)new AssemblyLoadContext("plugins").LoadFromStream(new MemoryStream(image)).CreateInstance("Thing"));
Show("from a file", () => (Thing)Assembly.LoadFile(own.Location).CreateInstance("Thing"));
Show("nested", () => (Thing.Inner)(object)new Thing.Inner[1]);
Show("code base", () => Assembly.Load(image).CodeBase == typeof(object).Assembly.CodeBase);
Show("other case", () => Assembly.LoadFrom(Path.ChangeExtension(own.Location, "DLL")) == own);
Show("long array", () => new int[int.MaxValue]);
Show("wide array", () => new int[70_000, 70_000]);
Show("large region", () => GC.TryStartNoGCRegion(1L << 50));

void Show(string name, Func<object> probe)
{
    try { Console.WriteLine($"{name}: {probe()}"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.Message.Replace(own.Location, "PATH").Replace(own.FullName, "NAME")}"); }
}

class Thing { public class Inner; }
