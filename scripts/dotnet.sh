# shellcheck shell=bash
# Source this to set DOTNET_ROOT and to compile C# with the SDK's compiler:
#
#   cs OUT [csc arguments]     build for .NET 10 (an executable unless -t:library)
#   cs11 OUT [csc arguments]   build an executable for the .NET 11 in $NET11_ROOT, with runtime-async methods
#   cs48 OUT [csc arguments]   build for .NET Framework, with no runtimeconfig.json
#   publish ARGUMENTS          make a launcher or a single file; see tests/tools/publish.cs
#
# Assemblies are cached by the content of their inputs, in target/csharp.

claret_checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
claret_target=${CARGO_TARGET_DIR:-$claret_checkout/target}
DOTNET_ROOT=$("$claret_checkout/scripts/dotnet-root") || return
export DOTNET_ROOT

# The class library aborts if it cannot load ICU. conda keeps its own copy beside the root.
if ! compgen -G "$DOTNET_ROOT/../libicuuc.so*" >/dev/null &&
  [[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null) != *libicuuc.so* ]]; then
  export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
fi

# Prints a hash of the arguments and the files that they name. Fails for options that may have other effects.
_cs_key() {
  local argument files=()
  for argument in "${@:2}"; do
    case $argument in
      -t:* | -d:* | -define:* | -features:*) ;;
      -r:* | -keyfile:*) files+=("${argument#*:}") ;;
      -* | @*) return 1 ;;
      *) files+=("$argument") ;;
    esac
  done
  local sums
  sums=$(sha256sum -- "${files[@]}" "${BASH_SOURCE[0]}" 2>/dev/null) || return
  sha256sum <<<"$* $sums" | cut -c -32
}

# _cs_compile REFERENCES OUT [csc arguments], where REFERENCES names an array of reference assemblies.
_cs_compile() {
  local -n references=$1
  local out=$2 compilers=("$DOTNET_ROOT"/sdk/10.*/Roslyn/bincore/csc.dll) key cached=
  shift 2
  if key=$(_cs_key "${compilers[-1]} ${references[0]} ${out##*/}" "$@"); then
    cached=$claret_target/csharp/$key
    if [[ -f $cached ]]; then
      cp "$cached" "$out"
      return
    fi
  fi
  "$DOTNET_ROOT/dotnet" "${compilers[-1]}" -shared -keepalive:30 -nologo -noconfig -nostdlib -unsafe -optimize+ \
    -deterministic -warn:0 "${references[@]/#/-r:}" -out:"$out" "$@" || return
  if [[ -n $cached ]]; then
    mkdir -p "${cached%/*}" && cp "$out" "$cached.$BASHPID" && mv "$cached.$BASHPID" "$cached"
  fi
}

_cs_packs=("$DOTNET_ROOT"/packs/Microsoft.NETCore.App.Ref/10.*/ref/net10.0)
_cs_net10=("${_cs_packs[-1]}"/*.dll)
_cs_net48=(/usr/lib/mono/4.8-api/{mscorlib,System,System.Core}.dll)
# Without Mono's reference assemblies such a program still has no configuration, but refers to .NET 10's.
[[ -f ${_cs_net48[0]} ]] || _cs_net48=("${_cs_net10[@]}")

cs() {
  _cs_compile _cs_net10 "$@" || return
  [[ " $* " == *" -t:library "* ]] ||
    echo '{"runtimeOptions":{"tfm":"net10.0","framework":{"name":"Microsoft.NETCore.App","version":"10.0.0"}}}' \
      >"${1%.*}.runtimeconfig.json"
}

cs11() {
  # shellcheck disable=SC2034 # It is passed by name.
  local _cs_net11=("$NET11_ROOT"/ref/*.dll)
  _cs_compile _cs_net11 "$@" -features:runtime-async=on || return
  echo '{"runtimeOptions":{"tfm":"net11.0","framework":{"name":"Microsoft.NETCore.App","version":"11.0.0"}}}' \
    >"${1%.*}.runtimeconfig.json"
}

cs48() {
  _cs_compile _cs_net48 "$@"
}

# Builds tests/tools/publish.cs in the working folder, unless it is there, and runs it.
publish() {
  local libraries=("$DOTNET_ROOT"/sdk/10.*/Microsoft.NET.HostModel.dll)
  if [[ ! -e .publish/publish.dll ]]; then
    mkdir -p .publish && cp "${libraries[-1]}" .publish &&
      cs .publish/publish.dll -r:"${libraries[-1]}" "$claret_checkout/tests/tools/publish.cs" || return
  fi
  "$DOTNET_ROOT/dotnet" .publish/publish.dll "$@"
}
