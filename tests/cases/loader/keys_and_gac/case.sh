# Keys are private and are not overwritten; nothing gets into the GAC that could reach outside it.
# Claret's own: it uses `claret sn` and `claret gac`.
export CLARET_HOME=$PWD/home
run() { $RUN "$@" 2>&1 | sed -E "s|$PWD/||; s/[0-9a-f]{16}/TOKEN/"; }

run sn -k 1024 key.snk
stat -c %a key.snk
cp key.snk before.snk
run sn -k 1024 key.snk
run sn -p before.snk key.snk
cmp key.snk before.snk
run sn -k 1024 before.snk --force
run sn -k 100 small.snk
run sn -p Lib.cs public.snk
run sn -p key.snk public.snk

cs Lib.dll -t:library -keyfile:key.snk Lib.cs
[ "$($RUN sn -t public.snk)" = "$($RUN sn -T Lib.dll)" ]
cp Lib.dll Same.dll
run sn -R Same.dll key.snk
cmp Same.dll Lib.dll
run sn -R Same.dll before.snk

cs XXXEscape.dll -t:library -keyfile:key.snk Lib.cs
LC_ALL=C sed -i 's|XXXEscape|../Escape|g' XXXEscape.dll
run gac install XXXEscape.dll
run sn -R XXXEscape.dll key.snk
run gac install XXXEscape.dll
run gac install Lib.dll Lib.dll
find home -type f | sed -E 's/[0-9a-f]{16}/TOKEN/'
run gac list
run gac uninstall 'Lib, Version=1.0'
run gac uninstall ..
run gac uninstall LIB
find home -mindepth 3
