# The diagnostics socket answers a tool, outlives bad requests, and goes with its process.
cs target.dll target.cs
cs tool.dll tool.cs
mkdir sockets
export TMPDIR=$PWD/sockets

start() {
  rm -f input
  mkfifo input
  exec 3< <(exec $RUN target.dll < input)
  pid=$!
  exec 4> input
  read -r _ <&3
  sleep 0.2
}
stop() {
  exec 4>&-
  cat <&3
  wait "$pid"
}

start
DOTNET_EnableDiagnostics=0 "$DOTNET_ROOT/dotnet" tool.dll sockets/dotnet-diagnostic-"$pid"-*-socket "$pid"
stat -c %a sockets/dotnet-diagnostic-"$pid"-*
stop
echo "after its exit: $(find sockets -name 'dotnet-diagnostic-*' | wc -l)"

DOTNET_EnableDiagnostics=0 start
echo "turned off: $(find sockets -name 'dotnet-diagnostic-*' | wc -l)"
stop

DOTNET_EnableEventPipe=1 DOTNET_EventPipeConfig=Shop DOTNET_EventPipeOutputPath=run.nettrace $RUN target.dll < /dev/null > /dev/null
tr -d '\0' < run.nettrace | grep -ao 'sold a teapot' | sort -u
