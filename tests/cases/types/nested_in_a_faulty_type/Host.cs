using System;
using System.Linq;
using System.Reflection;

static void Show(string what, Func<object> get)
{
    try { Console.WriteLine($"{what}: {get() ?? "null"}"); }
    catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}"); }
}

Assembly plugin = Assembly.LoadFrom("Plugin.dll");
try { plugin.GetTypes(); }
catch (ReflectionTypeLoadException e)
{
    Console.WriteLine(string.Join(" ", e.Types.Select(type => type?.Name ?? "-")));
    Console.WriteLine(string.Join(" ", e.LoaderExceptions.Select(each => each.GetType().Name)));
    Console.WriteLine(e.Message.Split('\n')[0]);
    foreach (Type type in e.Types.Where(type => type?.Name is "Public" or "Inner"))
    {
        Show("full name", () => type.FullName);
        Show("declaring type", () => type.DeclaringType);
        Show("visible", () => type.IsVisible);
    }
}
Show("defined", () => plugin.DefinedTypes.Count());
Show("exported", () => plugin.GetExportedTypes().Length);
Show("by name", () => plugin.GetType("OfMissing"));
Show("nested by name", () => plugin.GetType("Outdated+Public", true));
Type mentions = plugin.GetType("Mentions");
Show("members", () => mentions.GetMembers().Length);
Show("call", () => mentions.GetMethod("Fine").Invoke(null, null));
Show("instance", () => Activator.CreateInstance(plugin.GetType("Overrides")));
Show("inherited members", () => plugin.GetType("Overrides").GetMethods().Length);
Show("field", () => mentions.GetField("Field").FieldType);
Show("parameters", () => mentions.GetMethod("Method").GetParameters().Length);
Show("attributes", () => plugin.GetType("Marked").IsDefined(typeof(ObsoleteAttribute), false));
