# A server that is stopped by a signal starts warm the next time.
# Claret's own: no other runtime has images.
export CLARET_CACHE=on CLARET_TIER=adaptive
cs program.dll "$CASE_FOLDER/../../execution/signals_end_a_program/program.cs"
$RUN program.dll unregistered || echo "  status $?"
$RUN cache wait
CLARET_STATS=stats.json $RUN program.dll unregistered || echo "  status $?"
grep -cE '"methods_from_image":[0-9]{3}' stats.json
