# A crash in native or unsafe code prints the managed stack, and the process ends as it would on `dotnet`.
# Claret's own: `dotnet` prints nothing for native code.
cs app.dll app.cs
ulimit -c 0
for how in native abort unsafe copy; do
  { $RUN app.dll $how 2> report; } 2> /dev/null || echo "$how: $?"
  cat report
done
