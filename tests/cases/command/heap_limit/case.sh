# Limits on memory give OutOfMemoryException. Variables are hexadecimal, and win over the file.
# Claret's own: dotnet has another least heap, and other words to refuse it.
cs app.dll Program.cs
(ulimit -v 4000000; $RUN app.dll)
DOTNET_GCHeapHardLimit=2000000 $RUN app.dll
sed -i 's/"tfm"/"configProperties":{"System.GC.HeapHardLimit":50331648},&/' app.runtimeconfig.json
$RUN app.dll
DOTNET_GCHeapHardLimit=0x4000000 $RUN app.dll
DOTNET_GCHeapHardLimit=1000 $RUN app.dll 2>&1 || echo "status $?"
