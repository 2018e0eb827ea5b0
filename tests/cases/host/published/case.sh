# Each form that `dotnet publish` makes runs, sees its own executable, and can start that again.
export CLARET_HOME=$PWD/home DOTNET_BUNDLE_EXTRACT_BASE_DIR=$PWD/home/net
frameworks=("$DOTNET_ROOT"/shared/Microsoft.NETCore.App/10.*)
framework=${frameworks[-1]}
mkdir plain tools whole
cs plain/Lib.dll -t:library Lib.cs
cs plain/app.dll -debug:portable -r:plain/Lib.dll app.cs
sed -i 's/"tfm"/"configProperties":{"Flavour":"configured"},&/' plain/app.runtimeconfig.json
run() { $RUN "$@" || echo "  status $?"; }

publish apphost plain/app app.dll
run plain/app --help "two words"
publish apphost tools/tool ../plain/app.dll
ln -s tools/tool link
run ./link

cp plain/* whole
ln -s "$framework"/*.{dll,so} whole
cp --remove-destination "$framework"/lib{hostpolicy,coreclr}.so "$framework/System.Private.CoreLib.dll" "$DOTNET_ROOT"/host/fxr/10.*/libhostfxr.so whole
sed -i 's/"framework":\({[^}]*}\)/"includedFrameworks":[\1]/' whole/app.runtimeconfig.json
run whole/app

publish bundle plain single None
cp plain/app.pdb single
run single/app first
run single/app again
cat > plain/app.deps.json <<'JSON'
{ "runtimeTarget": { "name": "T" },
  "targets": { "T": { "app/1.0.0": { "runtime": { "app.dll": {}, "Lib.dll": {} } } } },
  "libraries": { "app/1.0.0": { "type": "project", "serviceable": false, "sha512": "" } } }
JSON
publish bundle plain unpacking BundleAllContent,BundleSymbolFiles
run unpacking/app

rm whole/{app,*.so}
for file in whole/*.dll; do [[ ! -L $file ]] || cp --remove-destination "$(readlink "$file")" "$file"; done
publish singlefilehost whole/app app.dll
publish bundle whole compressed EnableCompression
cp plain/app.pdb compressed
run compressed/app
