# A method that cannot be saved costs only itself, and `cache show` says which it is and why.
# Claret's own: no other runtime has images.
export CLARET_CACHE=on CLARET_TIER=adaptive
cs program.dll program.cs
$RUN program.dll
$RUN cache wait
$RUN cache show --all > shown
grep -cE '/program.dll: [0-9]{3,} methods saved' shown
grep -E 'accessor|Program.Reach|failed' shown
