# With UseRidGraph, an identifier falls back on those that the framework's graph gives it.
echo 'public class Lib { }' > Lib.cs
mkdir debian linux
cs linux/Lib.dll -t:library Lib.cs
cp linux/Lib.dll debian
cs app.dll -r:linux/Lib.dll app.cs
cat > app.deps.json <<'JSON'
{ "runtimeTarget": { "name": "T" },
  "targets": { "T": {
    "app/1.0.0": { "runtime": { "app.dll": {} } },
    "Lib/1.0.0": { "runtimeTargets": {
      "debian/Lib.dll": { "rid": "debian", "assetType": "runtime" },
      "linux/Lib.dll": { "rid": "linux", "assetType": "runtime" } } } } },
  "libraries": {
    "app/1.0.0": { "type": "project", "serviceable": false, "sha512": "" },
    "Lib/1.0.0": { "type": "package", "serviceable": false, "sha512": "" } } }
JSON
DOTNET_RUNTIME_ID=ubuntu.22.04-x64 $RUN app.dll
sed -i 's/"tfm"/"configProperties":{"System.Runtime.Loader.UseRidGraph":true},&/' app.runtimeconfig.json
for identifier in ubuntu.22.04-x64 fedora.38-x64 unknown.1-x64; do
  DOTNET_RUNTIME_ID=$identifier $RUN app.dll
done
