# Sixteen processes fill one cache while some of them, and some of their savers, are killed.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
cs Program.dll Program.cs
RANDOM=7
for round in 1 2 3; do
  for process in {1..16}; do
    timeout -s KILL "$((process % 2 ? 60 : 0)).$((RANDOM % 9 + 1))" $RUN Program.dll $((process * 9999)) >>results &
  done 2>/dev/null
  sleep 0.$((RANDOM % 9 + 1))
  pkill -KILL -f "cache save $CLARET_HOME/" || :
  wait 2>/dev/null
done
$RUN cache wait
for last in 1 2 300001 300002; do
  CLARET_STATS=stats.json $RUN Program.dll $last >>results
  $RUN cache wait
done
sort -u results
grep -qE '"methods_from_image":[1-9]' stats.json && echo "ran from an image"
