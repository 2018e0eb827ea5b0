using System;
using System.IO;
using System.Linq;

static class Host
{
    static void Use()
    {
#if OLD
        var domain = AppDomain.CreateDomain("plugin", null, new AppDomainSetup { ApplicationBase = "plugins", PrivateBinPath = "lib" });
#else
        var domain = AppDomain.CreateDomain("plugin");
        domain.SetData("APPBASE", "plugins");
        domain.SetData("PRIVATE_BINPATH", "lib");
#endif
        object plugin = domain.CreateInstanceAndUnwrap("Plugin", "Plugin");
        Console.WriteLine($"{((IPlugin)plugin).Describe()}; {((Tool)plugin).Label()}; {plugin}; {plugin is IDisposable}; {domain.RelativeSearchPath}");
        try { ((IPlugin)plugin).Fail(); }
        catch (InvalidOperationException error) { Console.WriteLine(error.Message); }
        AppDomain.Unload(domain);
    }

    static void Main()
    {
        foreach (string build in new[] { "first", "second" })
        {
            File.WriteAllBytes("plugins/Plugin.dll", File.ReadAllBytes(build + "/Plugin.dll"));
            Use();
        }
        Console.WriteLine("the host has loaded it: " + AppDomain.CurrentDomain.GetAssemblies().Any(it => it.GetName().Name == "Plugin"));
    }
}
