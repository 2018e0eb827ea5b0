# A host uses a plug-in through its contract without ever loading it, and reloads it after it is rewritten in place.
# Claret's own: Mono cannot pass an exception whose class only the plug-in knows.
mkdir -p first second plugins/lib
cs48 Contract.dll -t:library Contract.cs
cs48 plugins/lib/Helper.dll -t:library Helper.cs
cs48 first/Plugin.dll -t:library -r:Contract.dll -r:plugins/lib/Helper.dll Plugin.cs
cs48 second/Plugin.dll -t:library -d:SECOND -r:Contract.dll -r:plugins/lib/Helper.dll Plugin.cs
cs48 Old.exe -d:OLD -r:Contract.dll Host.cs
cs New.dll -r:Contract.dll Host.cs
# A .NET Framework domain with a base of its own finds none of the host's files.
cp Contract.dll plugins
$RUN Old.exe
rm plugins/Contract.dll
$RUN New.dll
