# A panic in the compiler costs only that method's code, is counted, and is not repeated. So it is when code is saved.
# Claret's own: no other runtime has these counters.
export CLARET_HOME=$PWD/home CLARET_STATS=stats.json CLARET_CACHE=off
cs program.dll program.cs
failures() { grep -oE '"compiler_failures":[0-9]+' stats.json; }
$RUN program.dll
failures
export CLARET_BREAK_COMPILER=Unlucky
$RUN program.dll 2> /dev/null
failures
CLARET_TIER=adaptive CLARET_CACHE=on $RUN program.dll 2> /dev/null
$RUN cache wait
$RUN cache show | grep -A 1 'not saved: the compiler failed'
CLARET_TIER=adaptive CLARET_CACHE=on $RUN program.dll 2> /dev/null
grep -q '"methods_from_image":0' stats.json || echo "the rest was saved"
