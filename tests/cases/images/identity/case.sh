# Saved code follows a program that is moved, and is not used for an assembly in which one byte differs.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
warmth() { if (($(count methods_not_from_image) * 20 < $(count methods_from_image))); then echo "  warm"; else echo "  cold"; fi; }
run() { $RUN "$1/Program.dll"; $RUN cache wait; }
mkdir first
cs first/Lib.dll -t:library Lib.cs
cs first/Program.dll -r:first/Lib.dll Program.cs
run first && warmth
tar -cf program.tar -C first .
rm -r first
mkdir second
tar -xf program.tar -C second
run second && warmth

# Its size, its module identifier, its headers and its time stay the same.
cp -p second/Lib.dll original.dll
LC_ALL=C sed -i 's/\x78\x56\x34\x12/\x79\x56\x34\x12/' second/Lib.dll
touch -r original.dll second/Lib.dll
run second
cp original.dll second/Lib.dll
run second

echo "another program:"
cs Other.dll -r:second/Lib.dll Program.cs
cp second/Lib.dll .
$RUN Other.dll && warmth
