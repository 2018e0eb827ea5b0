# Either runtime may create a named mutex. The other waits for it, and abandons it in each of three ways.
# Not on arm64: it starts the host's `dotnet`.
cs app.dll app.cs
$RUN app.dll parent user "shared-$$" "$DOTNET_ROOT/dotnet" app.dll
CASE_HOME='' "$DOTNET_ROOT/dotnet" app.dll parent all "shared-$$" $RUN app.dll
