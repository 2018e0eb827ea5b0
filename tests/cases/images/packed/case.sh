# A packed program needs no .NET and no other file, starts warm, and gives nothing up.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
warmth() { if (($(count methods_not_from_image) * 20 < $(count methods_from_image))); then echo "  warm"; else echo "  cold"; fi; }
mkdir built elsewhere
cs built/Lib.dll -t:library "$CASE_FOLDER/../identity/Lib.cs"
cs built/Program.dll -debug:portable -r:built/Lib.dll Program.cs
cs elsewhere/Plugin.dll -t:library Plugin.cs
$RUN built/Program.dll elsewhere/Plugin.dll --help >/dev/null || :
$RUN pack built/Program.dll -o elsewhere/program | sed -E 's/[0-9]+ (MB|methods)/N \1/g; s/x86-64-v./LEVEL/'
rm -r built
cd elsewhere
env -i CLARET_STATS="$CLARET_STATS" DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 ./program Plugin.dll --help || echo "status $?"
cd ..
(($(count methods_not_from_image) * 5 < $(count methods_from_image))) && echo "warm"
ls elsewhere
