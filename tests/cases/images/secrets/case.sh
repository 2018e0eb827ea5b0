# A value that a run read is in no image, although the code that uses it is. One that is written in the program may be.
# Claret's own: no other runtime has images. The program's results are those of dotnet.
export CLARET_CACHE=on CLARET_TIER=adaptive CLARET_STATS=stats.json
cs program.dll program.cs
holds() { cat "$CLARET_HOME"/cache/images/* | od -An -v -tx1 | tr -d ' \n' | grep -c "$1" || :; }
for KEY in 5ec2e7d1a3b4c697 3f9a6b1c8d2e4f57; do
  KEY=$KEY $RUN program.dll
  $RUN cache wait
  echo "halves of the first key: $(holds 97c6b4a3), $(holds d1e7c25e); the literal: $(holds 8877665544332211)"
done
grep -q '"optimized_from_image":0' stats.json || echo "optimized code served another key"
