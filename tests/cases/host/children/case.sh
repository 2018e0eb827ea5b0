# A child that is started through `dotnet` or through a program's executable gets its parent's runtime, and no more variables.
cs app.dll app.cs
mkdir bin other
ln -s "$DOTNET_ROOT/dotnet" bin
cs other/worker.dll app.cs
publish apphost other/worker worker.dll
PATH=$PWD/bin:$PATH $RUN app.dll
