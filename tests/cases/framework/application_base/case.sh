# A domain with a base of its own finds by name only what is there. Recorded on Mono.
mkdir plugins elsewhere
cs48 OfHost.dll -t:library Empty.cs
cs48 plugins/OfPlugin.dll -t:library Empty.cs
cs48 Program.exe Program.cs
cp Program.exe elsewhere
$RUN Program.exe
