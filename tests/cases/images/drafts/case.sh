# A run that starts before its code has been saved gets drafts sooner, and those are made again afterwards.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
stop_savers() { while pkill -KILL -f "cache save $CLARET_HOME/"; do sleep 0.05; done; }
cs Program.dll Program.cs
$RUN Program.dll
stop_savers
$RUN Program.dll
until [[ -n $(find "$CLARET_HOME" -name 'revision-*') ]]; do sleep 0.02; done
stop_savers
$RUN Program.dll
drafts=$(count methods_from_image)
(($(count methods_not_from_image) * 20 < drafts)) && echo "warm"
$RUN cache wait
$RUN Program.dll
# Finished code has inlined much of what drafts call.
(($(count methods_from_image) * 10 < drafts * 9 && $(count methods_not_from_image) * 20 < drafts)) && echo "revised"
$RUN cache wait
