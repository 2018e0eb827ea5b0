# A named mutex excludes another process and is abandoned when that dies; signals and C threads reach managed code.
# Not on arm64: the emulator has no robust mutexes.
cs app.dll -unsafe app.cs
export CHILD="$RUN app.dll child"
$RUN app.dll
