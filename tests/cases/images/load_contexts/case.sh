# The code of plug-ins is saved however they are loaded, and is used only where their names mean what they did.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
warmth() { if (($(count methods_not_from_image) * 20 < $(count methods_from_image))); then echo "  warm"; else echo "  cold"; fi; }
run() { $RUN Host.dll "$@"; $RUN cache wait; }
# Which names the context is asked for, and in what order, must only be the same with saved code as without.
results() { sed 's/.*] //'; }
mkdir plugin
cs Lib.dll -t:library Lib.cs
cs plugin/Plugin.dll -t:library -r:Lib.dll Plugin.cs
cs Host.dll -r:Lib.dll Host.cs
for way in lasting collectible bytes; do
  $RUN cache clear
  run $way >first
  run $way >second
  results <second
  cmp first second
  echo "  not from an image: $(count methods_not_from_image)"
done

echo "with its own copy of the library:"
cp Lib.dll plugin/
run bytes | results
run bytes | results
echo "  not from an image: $(count methods_not_from_image)"
echo "with another build of it:"
cs plugin/Lib.dll -t:library -d:CHANGED Lib.cs
run bytes | results
