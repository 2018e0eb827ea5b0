# A started program stops at an unhandled exception too, and saved code shows as PreJIT.
# Claret's own: no other runtime has the inspector.
export CLARET_HOME=$PWD/home CLARET_CACHE=off CLARET_TIER=adaptive
cs Program.dll Program.cs
$RUN inspect -c pe -c clrstack Program.dll -c 2>/dev/null | grep -E 'went|Exception type|Program\.' |
  sed -E 's/ *\b[0-9a-f]{16}\b *//g; s/IL_[0-9a-f]+/IL/; s/ +/ /g'
echo quit | $RUN inspect Program.dll never
export CLARET_CACHE=on
$RUN ngen install Program.dll >/dev/null
$RUN inspect -c 'dumpmt -md Program!Program' -c quit Program.dll | grep -E 'Program\.Main' | grep -oE 'NONE|Interp|PreJIT'
