# A large heap is collected while the program runs and changes it, unless that is turned off.
cs Program.dll Program.cs
$RUN Program.dll
DOTNET_gcConcurrent=0 $RUN Program.dll
