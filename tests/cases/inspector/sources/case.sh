# The inspector shows source lines, variables, and the async methods that are waiting.
# Claret's own: no other runtime has the inspector.
export CLARET_CACHE=off CLARET_TIER=adaptive
cs app.dll -optimize- -debug:embedded -pathmap:"$PWD=/src" app.cs
mkfifo input output
$RUN app.dll <input >output &
pid=$!
exec 3>input 4<output
read -r _ <&4
sleep 0.2

look() { $RUN inspect $pid -c "$1" 2>&1 | grep -E "$2" | sed -E 's/\b[0-9a-f]{16}\b/ADDR/g; s/ +/ /g; s/^ //'; }
look 'clrstack -a' 'App\.|^(turns|reason|doubled) '
look dumpasync .
echo >&3
cat <&4
wait $pid
