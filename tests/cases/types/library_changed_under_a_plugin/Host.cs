using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.PortableExecutable;

static void Show(string what, Action action)
{
    try { action(); Console.WriteLine($"{what}: fine"); }
    catch (Exception e) { Console.WriteLine($"{what}: {(e as TargetInvocationException)?.InnerException.GetType().Name ?? e.GetType().Name}"); }
}

Assembly plugin = Assembly.LoadFrom("Plugin.dll");
MetadataReader metadata = new PEReader(File.OpenRead("Plugin.dll")).GetMetadataReader();
foreach (string name in metadata.TypeDefinitions.Skip(1).Select(row => metadata.GetString(metadata.GetTypeDefinition(row).Name)))
    Show(name, () => plugin.GetType(name, throwOnError: true));
foreach (MethodInfo use in plugin.GetType("Uses").GetMethods().Where(method => method.IsStatic))
    Show(use.Name, () => use.Invoke(null, null));
Show("exported types", () => plugin.GetExportedTypes());
Show("without asking for errors", () => plugin.GetType("LacksMethod"));
Show("type of a field", () => plugin.GetType("RefersToFaulty").GetField("Value").FieldType.ToString());
try { plugin.GetType("LacksMethod", true); }
catch (TypeLoadException e) { Console.WriteLine($"{e.TypeName}: {e.Message}"); }
