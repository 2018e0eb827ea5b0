// Passes each line of its input to a plug-in, which it reloads whenever the plug-in's file has changed.
using System;
using System.IO;

public interface IPlugin
{
    string Answer(string line);
}

static class Host
{
    static AppDomain domain;
    static IPlugin plugin;

    static void Reload(string path)
    {
        if (domain != null)
            AppDomain.Unload(domain);
        plugin = null;
        domain = AppDomain.CreateDomain("plug-in");
        domain.SetData("Claret.MaxHeapBytes", 64L << 20);
        // The result is a proxy. The host never loads the plug-in's assembly, and needs only the interface.
        plugin = (IPlugin)domain.CreateInstanceFromAndUnwrap(path, "Plugin");
    }

    static void Main(string[] args)
    {
        DateTime loaded = default;
        while (Console.ReadLine() is string line)
        {
            try
            {
                DateTime written = File.GetLastWriteTimeUtc(args[0]);
                if (written != loaded)
                    Reload(args[0]);
                loaded = written;
                Console.WriteLine(plugin.Answer(line));
            }
            catch (Exception error)
            {
                // Even a stack overflow ends here. The next line gets a new domain.
                Console.WriteLine($"the plug-in failed: {error.GetType().Name}");
                loaded = default;
            }
        }
    }
}
