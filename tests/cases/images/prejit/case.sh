# Pre-JIT loads references and compiles their methods, runs no initializer, and leaves what it cannot resolve for later.
# Claret's own: no other runtime has images.
unset CLARET_TIER
mkdir elsewhere
cs Lib.dll -t:library Lib.cs
cs elsewhere/Late.dll -t:library -d:LATE Lib.cs
cs elsewhere/Hidden.dll -t:library Hidden.cs
cs Program.dll -r:Lib.dll -r:elsewhere/Hidden.dll Program.cs
CLARET_DUMP=names $RUN --prejit startup Program.dll 2>log
grep -E '^(Program|Lib)::.*interpreted' log | cut -d' ' -f1
CLARET_PREJIT=background $RUN Program.dll | sed -n 2,4p
