# A runtime-async call that is suspended goes on in its old body after an edit. Needs .NET 11.
roslyn=("$DOTNET_ROOT"/sdk/10.*/Roslyn/bincore)
cp "${roslyn[-1]}"/Microsoft.CodeAnalysis{,.CSharp}.dll .
cs editor.dll -r:Microsoft.CodeAnalysis.dll -r:Microsoft.CodeAnalysis.CSharp.dll "$CASE_FOLDER/../hot_reload/editor.cs"
"$DOTNET_ROOT/dotnet" editor.dll "$NET11_ROOT/ref"
cs11 host.dll -r:shop.dll host.cs
DOTNET_ROOT=$NET11_ROOT DOTNET_MODIFIABLE_ASSEMBLIES=debug $RUN host.dll
