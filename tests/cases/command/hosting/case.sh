# A C host, and then the stock launcher in a copy of its folder, run a program on Claret's libcoreclr.so.
# Claret's own: it loads Claret's hosting library.
cs app.dll app.cs
cc -o host host.c -ldl -lpthread
frameworks=("$DOTNET_ROOT"/shared/Microsoft.NETCore.App/10.*)
framework=${frameworks[-1]}
CALL_FUNCTIONS=1 ./host "$LIBCORECLR" "$framework" app.dll one two || echo "status $?"

copy=copy/${framework#"$DOTNET_ROOT"/}
mkdir -p "$copy"
cp -RL "$DOTNET_ROOT"/{dotnet,host} copy
ln -s "$framework"/* "$copy"
ln -sf "$LIBCORECLR" "$copy/libcoreclr.so"
copy/dotnet app.dll three || echo "status $?"
