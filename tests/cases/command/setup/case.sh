# In a root that `claret setup` makes, `dotnet` and programs' executables run on Claret.
# Claret's own: it is about the `claret` command.
export CLARET_HOME=$PWD/home CLARET_CACHE=on DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1
shown() { "$@" 2>&1 | sed "s|$PWD/||g"; }
mkdir bin files installed
cs files/app.dll app.cs
publish apphost files/app app.dll
publish bundle files single None
cp "$RUN" bin/claret
cp -RL "$DOTNET_ROOT"/{dotnet,host} installed
ln -s "$DOTNET_ROOT"/{shared,sdk} installed
sdk=$("$DOTNET_ROOT/dotnet" --version)
DOTNET_ROOT=$PWD/installed
listing() { find installed -printf '%p %s %C@\n' | sort; }
before=$(listing)

shown bin/claret setup --no-images installed/inside
shown bin/claret setup --no-images files
shown bin/claret setup --no-images 'my root'
eval "$(bin/claret setup --no-images 'my root')"
[[ $(listing) == "$before" ]] || echo "the installation has changed"

dotnet files/app.dll first
bin/claret cache wait
dotnet exec --roll-forward Major files/app.dll --help 'two words'
files/app --info
single/app | cut -d, -f1,2
[[ $(dotnet --version) == "$sdk" ]] && echo "the SDK runs"
dotnet --list-sdks | tail -n 1 | sed "s|$sdk|VERSION|; s|$PWD/||"
echo '{"sdk":{"version":"1.0.100"}}' > global.json
dotnet build &> log || echo "status $?: $(grep 'Requested SDK' log)"
rm global.json

touch bin/claret
shown dotnet files/app.dll
bin/claret setup --no-images 'my root' > /dev/null
shown dotnet files/app.dll
mv installed/host/fxr/10.* installed/host/fxr/10.0.999
shown files/app
shown bin/claret info | head -n 1
bin/claret setup --no-images 'my root' > /dev/null
shown files/app
ls 'my root/host/fxr'
