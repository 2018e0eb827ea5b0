# Claret's own: it is about the `claret` command.
export CLARET_HOME=$PWD/home
$RUN info | sed -E "s|$PWD/||; s|$DOTNET_ROOT|DOTNET|; s/[0-9]+\.[0-9]+\.[0-9]+/N/"
DOTNET_ROOT=$PWD $RUN info 2>&1 | grep -oE 'Framework +none|install .NET 10'

source <($RUN completions bash)
COMP_WORDS=(claret gac un) COMP_CWORD=2
_claret claret un gac
echo "${COMPREPLY[@]}"
