# A server that is killed, and a program that crashes, have saved their code by then.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
warmth() { if (($(count methods_not_from_image) * 20 < $(count methods_from_image))); then echo "  warm"; else echo "  cold"; fi; }
cs Program.dll Program.cs
$RUN Program.dll serve >served &
until [[ -s served && -n $(find "$CLARET_HOME" -name 'Program-*.image' 2>/dev/null) ]]; do sleep 0.1; done
kill -KILL $!
wait $! 2>/dev/null || :
$RUN cache wait
$RUN Program.dll && warmth

$RUN cache clear
($RUN Program.dll crash || :) 2>/dev/null
# The saver is lost too, as it would be with its container. The next run's takes the journal up.
pkill -KILL -f "cache save $CLARET_HOME/" || :
$RUN cache wait
$RUN Program.dll && warmth
