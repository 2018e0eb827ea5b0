# Deltas change bodies and add members and types, while objects and statics keep their values.
roslyn=("$DOTNET_ROOT"/sdk/10.*/Roslyn/bincore)
cp "${roslyn[-1]}"/Microsoft.CodeAnalysis{,.CSharp}.dll .
cs editor.dll -r:Microsoft.CodeAnalysis.dll -r:Microsoft.CodeAnalysis.CSharp.dll editor.cs
"$DOTNET_ROOT/dotnet" editor.dll
cs host.dll -r:shop.dll host.cs

DOTNET_MODIFIABLE_ASSEMBLIES=debug $RUN host.dll
$RUN host.dll refused
