# dotnet gives no notice of background collections.
cs Program.dll Program.cs
DOTNET_gcConcurrent=0 $RUN Program.dll
