# A second run links what the first one compiled, and gives it up where its guesses or assumptions fail.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
run() { $RUN Program.dll "$@"; $RUN cache wait; }
cs Program.dll Program.cs
run
cold=$(count methods_interpreted)
run
(($(count methods_interpreted) * 20 < cold && $(count optimized_from_image) > 0)) && echo "warm"
run with-a-line
(($(count deoptimizations) > 0)) && echo "deoptimized"
SCALE=3 run
SCALE=5 run
CLARET_CACHE=off run
echo "off: $(count methods_from_image) from an image"

chmod g+w "$CLARET_HOME"/cache/images/*.image
run
echo "writable by others: $(count methods_from_image) from an image"
CLARET_HOME=/proc/self/none $RUN Program.dll
$RUN cache clear
CLARET_CACHE_LIMIT=0 run
echo "with no room: $(find "$CLARET_HOME" -name '*.image' | wc -l) images"
