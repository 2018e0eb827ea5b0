# Claret's own: dotnet does not support longjmp over managed frames, and survives only the simplest.
# After a longjmp out of nested callbacks, C calls back again from any depth while other threads collect.
cc -O1 -shared -fPIC -o libscript.so script.c
cs app.dll app.cs
$RUN app.dll
