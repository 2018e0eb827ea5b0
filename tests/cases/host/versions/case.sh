# Which version of a framework is chosen, by the program's file, another framework's, the variables and the options.
cs app.dll app.cs
installed=("$DOTNET_ROOT"/shared/Microsoft.NETCore.App/10.*)
mkdir -p root/shared/Microsoft.NETCore.App/10.0.20 root/shared/Extra/10.0.0
cp -RL "$DOTNET_ROOT"/{dotnet,host} root
for version in 10.0.1 10.0.3-rc.1 10.0.5 10.0.6-preview.9 10.0.6-preview.10; do
  folder=root/shared/Microsoft.NETCore.App/$version
  cp -Rs "$(readlink -f "${installed[-1]}")" $folder
  cp --remove-destination "${installed[-1]}"/*.deps.json $folder
done
echo '{"runtimeTarget":{"name":"T"},"targets":{"T":{}},"libraries":{}}' > root/shared/Extra/10.0.0/Extra.deps.json
[[ $RUN == */oracle ]] && RUN=root/dotnet
export DOTNET_ROOT=$PWD/root
"$RUN" --list-runtimes | sed "s|$PWD||"

base() { echo "{\"name\":\"Microsoft.NETCore.App\",\"version\":\"$1\"${2:+,$2}}"; }
# ask LABEL OPTIONS [ARGUMENTS]
ask() {
  echo "{\"runtimeOptions\":{$2}}" > app.runtimeconfig.json
  echo "$1: $("$RUN" "${@:3}" app.dll 2> /dev/null || echo refused)"
}
plain="\"framework\":$(base 10.0.0)"
ask "a preview" "\"framework\":$(base 10.0.6-preview.1)"
ask "previews sort by number" "\"framework\":$(base 10.0.6-preview.1 '"rollForward":"latestminor"')"
ask "from a preview to a release" "\"framework\":$(base 10.0.4-preview.1)"
ask "only previews are new enough" "\"framework\":$(base 10.0.6-a)"
ask "no patches" "\"applyPatches\":false,$plain"
ask "no patches, no other candidate" "\"applyPatches\":false,\"rollForwardOnNoCandidateFx\":0,$plain"
ask "the reference wins" "\"rollForward\":\"Disable\",\"framework\":$(base 10.0.1 '"rollForward":"LatestPatch"')"
ask "a misspelt policy" "\"rollForward\":\"Sideways\",$plain"
DOTNET_ROLL_FORWARD_TO_PRERELEASE=1 ask "previews allowed" "$plain"
DOTNET_ROLL_FORWARD=Disable ask "the variable wins" "\"rollForward\":\"Major\",\"framework\":$(base 10.0.1)"
DOTNET_ROLL_FORWARD=Sideways ask "a misspelt variable" "$plain"
DOTNET_ROLL_FORWARD=Disable ask "the option wins" "$plain" --roll-forward Minor
ask "a stated version" "$plain" --fx-version 10.0.3-rc.1
ask "one that is absent" "$plain" --fx-version 10.0.2

extra='{"name":"Extra","version":"10.0.0"}'
needs() { echo "{\"runtimeOptions\":{\"framework\":$(base "$@")}}" > root/shared/Extra/10.0.0/Extra.runtimeconfig.json; }
needs 10.0.1 '"rollForward":"Disable"'
ask "a framework pins it" "\"frameworks\":[$(base 10.0.0),$extra]"
ask "against the program" "\"frameworks\":[$(base 10.0.5),$extra]"
needs 10.0.6-preview.10
ask "a framework needs more" "\"frameworks\":[$(base 10.0.0),$extra]"
ask "named only by a framework" "\"framework\":$extra"
