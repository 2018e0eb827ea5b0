# Exception filters, callbacks, delegates of C functions and the stubs of structs are saved like any method.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
warmth() { if (($(count methods_not_from_image) * 20 < $(count methods_from_image))); then echo "  warm"; else echo "  cold"; fi; }
cs Program.dll -unsafe Program.cs
$RUN Program.dll
$RUN cache wait
$RUN Program.dll
echo "not from an image: $(count methods_not_from_image), compiled: $(count methods_compiled)"
