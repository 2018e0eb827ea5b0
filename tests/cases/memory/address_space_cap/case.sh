# A program with many threads runs in 2 GB of addresses.
# Claret's own: `dotnet` runs out of memory there.
cs Program.dll Program.cs
(ulimit -v 2097152 && $RUN Program.dll)
