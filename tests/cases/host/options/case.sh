# Where a program's assemblies come from: another deps.json, probing paths, stores, additional deps and the runtime identifier.
mkdir -p app {first,second,store/x64/net10.0}/lib/1.0.0/{lib,special}
cs app/app.dll app.cs
cs Lib.dll -t:library Lib.cs
for folder in */lib/1.0.0/* store/*/*/lib/1.0.0/*; do cp Lib.dll "$folder"; done
cat > other.deps.json <<'JSON'
{ "runtimeTarget": { "name": "T" },
  "targets": { "T": {
    "app/1.0.0": { "runtime": { "app.dll": {} } },
    "Lib/1.0.0": { "runtime": { "lib/Lib.dll": {} }, "runtimeTargets": { "special/Lib.dll": { "rid": "special", "assetType": "runtime" } } } } },
  "libraries": {
    "app/1.0.0": { "type": "project", "serviceable": false, "sha512": "" },
    "Lib/1.0.0": { "type": "package", "serviceable": false, "sha512": "", "path": "lib/1.0.0" } } }
JSON
cp other.deps.json app
listed=(exec --depsfile app/other.deps.json)
$RUN exec app/app.dll "its own files"
$RUN "${listed[@]}" --additionalprobingpath absent --additionalprobingpath second --additionalprobingpath first app/app.dll "in order"
DOTNET_SHARED_STORE=$PWD/store $RUN "${listed[@]}" --additionalprobingpath first app/app.dll "the store is first"
DOTNET_RUNTIME_ID=special $RUN "${listed[@]}" --additionalprobingpath first app/app.dll "an identifier"
cp app/app.dll Lib.dll second
cp other.deps.json second
$RUN exec --depsfile second/other.deps.json app/app.dll "beside the deps file"

sed "s|\"tfm\"|\"additionalProbingPaths\":[\"$PWD/second\"],&|" app/app.runtimeconfig.json > other.runtimeconfig.json
$RUN "${listed[@]}" --runtimeconfig other.runtimeconfig.json app/app.dll "from the file"
$RUN "${listed[@]}" --runtimeconfig other.runtimeconfig.json --additionalprobingpath first app/app.dll "the option is first"

for version in 9.0.0 10.0.0 10.0.1 10.0.999; do
  mkdir -p more/shared/Microsoft.NETCore.App/$version
  cp other.deps.json more/shared/Microsoft.NETCore.App/$version/for-$version.deps.json
done
DOTNET_ADDITIONAL_DEPS=absent.deps.json:more $RUN --additionalprobingpath first app/app.dll "a folder of additional deps"
DOTNET_ADDITIONAL_DEPS=more $RUN --additional-deps other.deps.json --additionalprobingpath first app/app.dll "the option wins"

$RUN exec --depsfile absent.json app/app.dll "" 2> /dev/null || echo "an absent deps file is refused"
DOTNET_Thread_DefaultStackSize=10 $RUN app/app.dll "a tiny stack" 2> /dev/null || echo "a tiny stack is refused"
$RUN exec --runtimeconfig absent.json app/app.dll "" &> /dev/null || echo "an absent configuration is refused"
