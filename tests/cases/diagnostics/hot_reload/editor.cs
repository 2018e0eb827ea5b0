// Compiles shop.cs, and a delta for each of its later versions. It takes every method to have changed.
// Given a folder of reference assemblies, it builds for those, with runtime-async methods.
using System;
using System.IO;
using System.Linq;
using System.Reflection.Metadata;
using Microsoft.CodeAnalysis;
using Microsoft.CodeAnalysis.CSharp;
using Microsoft.CodeAnalysis.Emit;

var library = Path.GetDirectoryName(typeof(object).Assembly.Location);
var pack = Directory.GetDirectories(Path.Combine(library, "../../../packs/Microsoft.NETCore.App.Ref"), "10.*").Max();
var references = Directory.GetFiles(args is [var folder] ? folder : Path.Combine(pack, "ref/net10.0"), "*.dll").Select(file => MetadataReference.CreateFromFile(file)).ToArray();
Compilation Compile(int version)
{
    var parsing = new CSharpParseOptions(preprocessorSymbols: Enumerable.Range(1, version).Select(each => $"V{each}"));
    if (args.Length > 0) parsing = parsing.WithFeatures([new("runtime-async", "on")]);
    var tree = CSharpSyntaxTree.ParseText(File.ReadAllText("shop.cs"), parsing, "shop.cs", System.Text.Encoding.UTF8);
    return CSharpCompilation.Create("shop", [tree], references, new(OutputKind.DynamicallyLinkedLibrary));
}

var old = Compile(0);
using (var image = File.Create("shop.dll")) old.Emit(image);
var baseline = EmitBaseline.CreateInitialBaseline(old, ModuleMetadata.CreateFromFile("shop.dll"), _ => default, _ => default, true);
for (int version = 1; version <= 3; version++)
{
    var next = Compile(version);
    var edits = new System.Collections.Generic.List<SemanticEdit>();
    void Compare(INamespaceOrTypeSymbol before, INamespaceOrTypeSymbol after)
    {
        foreach (var member in after.GetMembers())
        {
            var earlier = before.GetMembers(member.Name).FirstOrDefault();
            if (earlier == null) edits.Add(new(SemanticEditKind.Insert, null, member));
            else if (member is IMethodSymbol { IsImplicitlyDeclared: false }) edits.Add(new(SemanticEditKind.Update, earlier, member));
            else if (member is INamedTypeSymbol type) Compare((INamedTypeSymbol)earlier, type);
        }
    }
    Compare(old.SourceModule.GlobalNamespace, next.SourceModule.GlobalNamespace);

    using Stream metadata = File.Create($"{version}.meta"), il = File.Create($"{version}.il");
    var result = next.EmitDifference(baseline, edits, _ => false, metadata, il, new MemoryStream(), default);
    if (!result.Success) throw new Exception(string.Join("\n", result.Diagnostics));
    (old, baseline) = (next, result.Baseline);
}
