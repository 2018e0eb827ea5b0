# An image beside a program serves it wherever it is copied, with no home, and whatever is wrong with one is told.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
export CLARET_STATS=$PWD/stats.json
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
warmth() { if (($(count methods_not_from_image) * 20 < $(count methods_from_image))); then echo "  warm"; else echo "  cold"; fi; }
show() { $RUN cache show "$1/Program.dll" | sed -E "s|$(pwd -P)/||g; s/[0-9]+ methods/N methods/"; }
homeless() { env -u HOME -u CLARET_HOME -u XDG_CACHE_HOME -u XDG_DATA_HOME $RUN "$1/Program.dll" && warmth; }
mkdir built
cs built/Lib.dll -t:library "$CASE_FOLDER/../identity/Lib.cs"
cs built/Program.dll -r:built/Lib.dll "$CASE_FOLDER/../identity/Program.cs"
$RUN --processor x86-64-v2 built/Program.dll
$RUN ngen publish --processor x86-64-v2 built/Program.dll | sed -E "s|$(pwd -P)/||g; s/[0-9]+ methods/N methods/"
cp -r built copy
homeless copy
show copy

echo "changed:"
LC_ALL=C sed -i 's/\x78\x56\x34\x12/\x79\x56\x34\x12/' copy/Lib.dll
homeless copy | sed -n 1p
show copy
echo "less safe than the program:"
chmod go-w built/Program.dll
chmod o+w built/Program.claret
homeless built
show built
echo "damaged:"
truncate -s 5000 copy/Program.claret
homeless copy
show copy
echo "for a processor with more than any:"
chmod o-w built/Program.claret
printf '\xff' | dd of=built/Program.claret bs=1 seek=$((12 + 11 + 8 + 3)) conv=notrunc status=none
homeless built
show built
