# TypeMapping gathers a group's entries from the program and from the assemblies that it names.
cs Shared.dll -t:library Shared.cs
cs Plugin.dll -t:library Plugin.cs -r:Shared.dll
cs Program.dll Program.cs -r:Shared.dll
$RUN Program.dll
