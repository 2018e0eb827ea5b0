# An installed image serves the first run, its hot loop is still optimized, and the commands keep track of it.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
ngen() { $RUN ngen "$@" 2>&1 | sed -E "s|$(pwd -P)/||g; s/[0-9]+ methods.*/N methods/"; }
cs Lib.dll -t:library Lib.cs
cs Program.dll -r:Lib.dll Program.cs
ngen install Program.dll
ngen display
CLARET_STATS=stats.json $RUN Program.dll
(($(count methods_from_image) > 3 * $(count methods_interpreted))) && echo "mostly from the image"
(($(count osr_entries) > 0)) && echo "the loop was compiled"
touch Lib.dll
ngen display Program
echo >>Lib.dll
ngen display Program
ngen update
ngen uninstall Program.dll
ngen uninstall Program.dll
$RUN cache wait
