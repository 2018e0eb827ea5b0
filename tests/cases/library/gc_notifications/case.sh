# dotnet gives no notice of background collections.
# Too slow under GC stress: it fills the heap with small objects.
cs Program.dll Program.cs
DOTNET_gcConcurrent=0 $RUN Program.dll
