# A ResourceManager finds a plug-in's satellites, however the plug-in was loaded.
mkdir -p plugin/de
cs write.dll write.cs
$RUN write.dll neutral de
echo 'public class Words { }' > words.cs
echo '[assembly: System.Reflection.AssemblyCulture("de")]' > de.cs
cs plugin/Words.dll -t:library -resource:Words.neutral.resources,Words.resources words.cs
cs plugin/de/Words.resources.dll -t:library -resource:Words.de.resources de.cs
cs host.dll host.cs
$RUN host.dll
