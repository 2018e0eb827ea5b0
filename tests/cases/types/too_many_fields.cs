// A type may have 65,535 static fields, and as many instance fields with those of its bases.
using System;
using System.IO;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.Loader;

var metadata = new MetadataBuilder();
StringHandle name = metadata.GetOrAddString("Wide");
BlobHandle byteField = metadata.GetOrAddBlob(new byte[] { 0x06, 0x05 });
metadata.AddModule(0, name, metadata.GetOrAddGuid(Guid.Empty), default, default);
metadata.AddAssembly(name, new Version(1, 0), default, default, 0, AssemblyHashAlgorithm.None);
var library = metadata.AddAssemblyReference(metadata.GetOrAddString("System.Runtime"), new Version(10, 0), default, default, 0, default);
EntityHandle root = metadata.AddTypeReference(library, metadata.GetOrAddString("System"), metadata.GetOrAddString("Object"));

// The fields share one name, which is quick to write and which nothing checks.
EntityHandle Define(string type, EntityHandle parent, int count, FieldAttributes flags)
{
    var first = MetadataTokens.FieldDefinitionHandle(metadata.GetRowCount(TableIndex.Field) + 1);
    for (int i = 0; i < count; i++) metadata.AddFieldDefinition(FieldAttributes.Public | flags, name, byteField);
    return metadata.AddTypeDefinition(0, default, metadata.GetOrAddString(type), parent, first, MetadataTokens.MethodDefinitionHandle(1));
}

Define("<Module>", default, 0, 0);
EntityHandle full = Define("Full", root, 65535, 0);
EntityHandle between = Define("AddsAStatic", full, 1, FieldAttributes.Static);
Define("AddsAField", between, 1, 0);
Define("TooManyStatics", root, 65536, FieldAttributes.Static);

var image = new BlobBuilder();
new ManagedPEBuilder(PEHeaderBuilder.CreateLibraryHeader(), new MetadataRootBuilder(metadata), new BlobBuilder()).Serialize(image);
Assembly wide = AssemblyLoadContext.Default.LoadFromStream(new MemoryStream(image.ToArray()));
foreach (string type in new[] { "Full", "AddsAStatic", "AddsAField", "TooManyStatics" })
{
    try { Console.WriteLine($"{wide.GetType(type, throwOnError: true)}: loads"); }
    catch (TypeLoadException e) { Console.WriteLine($"{type}: {e.Message}"); }
}
