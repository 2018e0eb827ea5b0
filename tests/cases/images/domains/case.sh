# Domain-neutral code is saved too, and still finds each domain's own statics.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
cs48 Program.exe Program.cs
$RUN Program.exe >first
cold=$(count methods_interpreted)
$RUN cache wait
$RUN Program.exe | tee second
$RUN cache wait
cmp first second
(($(count methods_interpreted) * 4 < cold)) && echo "warm"
