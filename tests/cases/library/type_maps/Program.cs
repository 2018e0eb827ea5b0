using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

[assembly: TypeMapAssemblyTarget<Java>("Plugin")]
[assembly: TypeMap<Java>("java/lang/String", typeof(string))]
[assembly: TypeMap<Java>("java/util/List", typeof(List<Outer>), typeof(Outer))]
[assembly: TypeMap<List<int>>("java/lang/String", typeof(char[]))]
[assembly: TypeMapAssociation<Java>(typeof(string), typeof(Uri))]
[assembly: TypeMapAssociation<Java>(typeof(Outer.Inner<int[]>), typeof(Version))]
[assembly: TypeMapAssociation<Java>(typeof(List<>), typeof(Guid))]
[assembly: TypeMapAssociation<Java>(typeof(int[,]), typeof(int*))]
[assembly: TypeMap<Duplicated>("same", typeof(int))]
[assembly: TypeMap<Duplicated>("same", typeof(long))]
[assembly: TypeMapAssemblyTarget<Broken>("Missing")]
[assembly: TypeMap<int>(null, typeof(int))]

var external = TypeMapping.GetOrCreateExternalTypeMapping<Java>();
foreach (string name in new[] { "java/lang/String", "java/util/List", "plugin/Größe", "same" })
    Show(name, () => external[name]);
var proxies = TypeMapping.GetOrCreateProxyTypeMapping<Java>();
foreach (var type in new[] { typeof(string), typeof(Outer), typeof(Outer.Inner<int[]>), typeof(Outer.Inner<int>), typeof(List<>), typeof(int[,]), typeof(List<>).GetGenericArguments()[0] })
    Show(type.ToString(), () => proxies[type]);
Show("generic group", () => TypeMapping.GetOrCreateExternalTypeMapping<List<int>>()["java/lang/String"]);
Show("empty group", () => TypeMapping.GetOrCreateExternalTypeMapping<Outer>().TryGetValue("same", out _));
Show("duplicate", TypeMapping.GetOrCreateExternalTypeMapping<Duplicated>);
Show("missing assembly", TypeMapping.GetOrCreateProxyTypeMapping<Broken>);
Show("null name", TypeMapping.GetOrCreateExternalTypeMapping<int>);

static void Show(string name, Func<object> probe)
{
    try { Console.WriteLine($"{name}: {probe()}"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.GetType().Name}"); }
}
