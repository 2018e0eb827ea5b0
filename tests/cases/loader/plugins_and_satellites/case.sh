# A plug-in finds its own dependency and satellite; the program's handlers supply what nothing else does.
mkdir -p plugin/fr hidden
cs plugin/Helper.dll -t:library -d:HELPER parts.cs
cs hidden/Late.dll -t:library -d:LATE -debug:portable parts.cs
cs plugin/Plugin.dll -t:library -d:PLUGIN -r:plugin/Helper.dll parts.cs
cs plugin/fr/Plugin.resources.dll -t:library -d:SATELLITE parts.cs
cs app.dll -r:hidden/Late.dll app.cs
$RUN app.dll
