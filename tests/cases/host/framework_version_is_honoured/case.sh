# A release is preferred to a later preview, a pinned patch is used, and a patch that is too old is refused.
cs app.dll app.cs
installed=("$DOTNET_ROOT"/shared/Microsoft.NETCore.App/10.*)
mkdir -p root/shared/Microsoft.NETCore.App
cp -RL "$DOTNET_ROOT"/{dotnet,host} root
for version in 10.0.1 10.0.5 10.0.6-preview.1; do
  folder=root/shared/Microsoft.NETCore.App/$version
  cp -Rs "$(readlink -f "${installed[-1]}")" $folder
  cp --remove-destination "${installed[-1]}"/*.deps.json $folder
done
[[ $RUN == */oracle ]] && RUN=root/dotnet
ask() {
  echo "{\"runtimeOptions\":{\"rollForward\":\"$2\",\"framework\":{\"name\":\"Microsoft.NETCore.App\",\"version\":\"$1\"}}}" > app.runtimeconfig.json
  echo "$1 $2: $(DOTNET_ROOT=$PWD/root $RUN app.dll 2> /dev/null || echo refused)"
}
ask 10.0.0 Minor
ask 10.0.1 Disable
ask 10.0.9 Minor
