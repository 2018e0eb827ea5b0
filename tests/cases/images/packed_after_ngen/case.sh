# A program whose runs started in an installed image is packed with that code too.
# Claret's own: no other runtime has images.
unset CLARET_CACHE CLARET_TIER
echo 'System.Console.WriteLine($"{args.Length} arguments");' >Program.cs
cs Program.dll Program.cs
$RUN ngen install Program.dll >/dev/null
$RUN Program.dll
$RUN pack Program.dll -o program >/dev/null
CLARET_HOME=$PWD/empty CLARET_STATS=stats.json ./program
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
(($(count methods_not_from_image) * 5 < $(count methods_from_image))) && echo "warm"
