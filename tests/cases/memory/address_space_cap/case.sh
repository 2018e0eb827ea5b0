# A program with many threads runs in 2 GB of addresses.
# Claret's own: `dotnet` runs out of memory there.
# Not on arm64: the cap would hold the emulator too.
cs Program.dll Program.cs
(ulimit -v 2097152 && $RUN Program.dll)
