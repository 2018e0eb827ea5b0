# After `claret setup`, a first run interprets little but the program, also where the library is generic over its classes.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
cs Program.dll Program.cs

# A framework with few assemblies, since all of it would take minutes.
installed=$(printf '%s\n' "$DOTNET_ROOT"/shared/Microsoft.NETCore.App/10.* | sort -V | tail -n 1)
framework=root/shared/Microsoft.NETCore.App/${installed##*/}
mkdir -p "$framework"
ln -s "$installed"/{*.so,System.{Private.CoreLib,Runtime,Console,Collections,Threading,Memory}.dll} "$framework"
ln -s "$installed"/{Microsoft.Win32.Primitives,System.{Runtime.InteropServices,Threading.Thread,Text.Encoding.Extensions}}.dll "$framework"
export DOTNET_ROOT=$PWD/root

CLARET_CACHE_LIMIT=0 $RUN Program.dll
without=$(count methods_interpreted)
$RUN setup 2>&1 | sed -E 's/ 10\.[^:]*: [0-9]+/: N/'
echo "again: $($RUN setup 2>&1 | wc -l) lines"
$RUN cache show | grep -c "the images of $(pwd -P)/$framework"
$RUN Program.dll
(($(count methods_interpreted) * 8 < without)) && echo "mostly from the images"
$RUN cache wait

# The program's own image has borrowed what it needs.
rm -r "$CLARET_HOME/frameworks"
$RUN Program.dll
echo "not saved: $(count methods_not_from_image)"
$RUN cache wait
