# An unhandled exception is reported, and then the `finally` blocks up to the bottom of its thread run.
cs program.dll program.cs
for place in main replace recover leave callback thread pool finalizer; do
  echo "$place"
  $RUN program.dll "$place" 2> /dev/null || echo "  status $?"
done
