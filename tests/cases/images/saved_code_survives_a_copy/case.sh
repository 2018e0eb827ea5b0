# Code made ahead of time is still used after the program is archived and unpacked at the same path, as a container's layer is.
# Claret's own: no other runtime has images.
export CLARET_HOME=$PWD/layer/home
unset CLARET_CACHE CLARET_TIER
mkdir layer
cs layer/Program.dll Program.cs
$RUN ngen install layer/Program.dll >/dev/null 2>&1 || true
tar --format=posix -cf layer.tar layer
mv layer before
tar -xpf layer.tar
$RUN layer/Program.dll
if $RUN ngen display 2>/dev/null | grep -q 'out of date'; then echo "the image is out of date"; else echo "no image is out of date"; fi
