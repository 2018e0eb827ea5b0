// What a program sees when its own code for finding assemblies, types or resources throws or gives a wrong answer.
using System;
using System.IO;
using System.Reflection;
using System.Runtime.Loader;

class Context(Func<AssemblyName, Assembly> load) : AssemblyLoadContext
{
    protected override Assembly Load(AssemblyName name) => load(name);
}

static class Program
{
    static int count;

    static void Show(string what, Func<string, object> get)
    {
        try { Console.WriteLine($"{what}: {get("Absent" + count++) ?? "null"}"); }
        catch (Exception e)
        {
            string file = (e as FileLoadException)?.FileName ?? (e as FileNotFoundException)?.FileName ?? (e as BadImageFormatException)?.FileName;
            Console.WriteLine($"{what}: {e.GetType().Name} {e.HResult:x} [{file?.Split(',')[0]}] {e.InnerException?.GetType().Name} {e.InnerException?.InnerException?.GetType().Name}");
        }
    }

    static void Main()
    {
        Func<Assembly>[] answers =
        [
            () => throw new InvalidOperationException("no"),
            () => throw new FileNotFoundException("no", "other"),
            () => throw new DirectoryNotFoundException(),
            () => throw new FileLoadException("no", "other"),
            () => throw new BadImageFormatException("no", "other"),
            () => throw new TypeLoadException(),
            () => throw new OutOfMemoryException(),
            () => throw new Exception(),
            () => typeof(Uri).Assembly,
        ];
        foreach (var answer in answers)
        {
            Console.WriteLine("--");
            Show("Load", name => new Context(_ => answer()).LoadFromAssemblyName(new(name)).GetName().Name);
            var context = new AssemblyLoadContext(null);
            context.Resolving += (_, _) => answer();
            Show("Resolving", name => context.LoadFromAssemblyName(new(name)).GetName().Name);
            ResolveEventHandler handler = (_, _) => answer();
            AppDomain.CurrentDomain.AssemblyResolve += handler;
            Show("AssemblyResolve", name => Assembly.Load(name).GetName().Name);
            Show("GetType", name => Type.GetType("Some.Type, " + name));
            AppDomain.CurrentDomain.AssemblyResolve -= handler;
            AppDomain.CurrentDomain.TypeResolve += handler;
            Show("TypeResolve", name => Type.GetType(name));
            AppDomain.CurrentDomain.TypeResolve -= handler;
            AppDomain.CurrentDomain.ResourceResolve += handler;
            Show("ResourceResolve", name => typeof(Program).Assembly.GetManifestResourceStream(name));
            AppDomain.CurrentDomain.ResourceResolve -= handler;
        }
    }
}
