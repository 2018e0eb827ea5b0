# A C# file is compiled once for each content, and runs through a #! line.
# Claret's own: it is about the `claret` command.
export CLARET_HOME=$PWD/home
mkdir bin 'odd, name'
ln -s "$RUN" bin/claret
mv tool 'odd, name'
cd 'odd, name'
chmod +x tool
echo first | PATH=../bin:$PATH ./tool a b || echo "status $?"

# Without an SDK, only what was compiled before can run.
mkdir runtime
ln -s "$DOTNET_ROOT/shared" runtime
echo second | DOTNET_ROOT=$PWD/runtime $RUN tool --help || echo "status $?"
echo '// changed' >>tool
DOTNET_ROOT=$PWD/runtime $RUN tool 2>&1 | grep -o 'needs the .NET 10 SDK'

# As in `dotnet run`, it is a build for debugging, whose locals last to the end, across `await` too.
cat >locals.cs <<'END'
var unread = Make(out WeakReference watch);
await Task.Yield();
GC.Collect();
Console.WriteLine($"the local lasts: {watch.IsAlive}");
static object Make(out WeakReference watch) { var made = new object(); watch = new(made); return made; }
END
$RUN locals.cs

echo 'int x = ;' >wrong.cs
$RUN wrong.cs 2>&1 >/dev/null | sed "s|$PWD/||"
find ../home/cache/programs -type f -printf '%f\n' | sort
