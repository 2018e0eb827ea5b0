# A method has code of its own in each domain, unless its assembly is domain-neutral.
# Claret's own: no other runtime has the inspector.
export CLARET_CACHE=off CLARET_TIER=jit
for mode in SINGLE MULTI; do
  cs48 $mode.exe -d:$mode Program.cs
  $RUN inspect -c "name2ee $mode!Program.Visit" $mode.exe >methods
  echo "$mode: $(awk '/^Domain/ { print $2 }' methods | paste -sd' '), $(grep JITTED methods | sort -u | wc -l) of code"
  $RUN inspect -c "dumpclass $mode!Program" $mode.exe | sed -nE 's/.* static +(.*) visits/\1/p'
  $RUN inspect -c dumpdomain $mode.exe | grep -E "^(Domain|Name)|/$mode.exe" | sed -E 's/.*\///; s/ +/ /g' | paste -sd' '
done
