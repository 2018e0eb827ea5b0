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

# The library saves code with no command to help it, under the entry assembly's name, and shares it with the command.
export CLARET_HOME=$PWD/home CLARET_CACHE=on CLARET_STATS=$PWD/stats.json
is_warm() { if grep -q '"methods_from_image":0' stats.json; then echo "$1: cold"; else echo "$1: warm"; fi; }
./host "$LIBCORECLR" "$framework" app.dll > /dev/null || is_warm "the host's first run"
until grep -qs finished home/cache/images/app-*.log; do sleep 0.1; done
copy/dotnet app.dll > /dev/null || is_warm "the stock launcher"
"$RUN" app.dll > /dev/null || is_warm "the command"
