# SIGTERM ends a program unless it cancels that.
cs program.dll program.cs
for way in unregistered registered cancelled; do
  echo "$way"
  $RUN program.dll "$way" || echo "  status $?"
done
