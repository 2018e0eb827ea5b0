# A program that was built against Lib 2 uses a plug-in that was built against Lib 1.
# Claret's own: it uses Claret's GAC and its log of binding.
export CLARET_HOME=$PWD/home
mkdir -p v1 v2 app/Private/More modern
$RUN sn -k 1024 key.snk >/dev/null
$RUN sn -k 1024 other.snk >/dev/null
cs48 v1/Lib.dll -t:library -d:V1 -keyfile:key.snk Lib.cs
cs48 v2/Lib.dll -t:library -keyfile:key.snk Lib.cs
cs48 Lib.dll -t:library -keyfile:other.snk Lib.cs
cs48 app/Plugin.dll -t:library -r:v1/Lib.dll Plugin.cs
cs48 app/App.exe -r:v2/Lib.dll -r:app/Plugin.dll Program.cs
identity="<assemblyIdentity name='lib' publicKeyToken='$($RUN sn -T v1/Lib.dll | grep -oE '\b[0-9a-f]{16}\b')'/>"
configure() {
  printf '\xef\xbb\xbf<?xml version="1.0"?>\r\n<configuration><appSettings><add key="a"/></appSettings><!-- <runtime> -->\r\n' >app/App.exe.config
  echo "<runtime><assemblyBinding xmlns='urn:schemas-microsoft-com:asm.v1'>$1</assemblyBinding></runtime></configuration>" >>app/App.exe.config
}

cp v2/Lib.dll app/Private/More/LIB.DLL
echo "nowhere: $($RUN app/App.exe)"
configure '<probing privatePath="..\v2; private\more"/>'
echo "probed: $($RUN app/App.exe)"
CLARET_BIND_LOG=failures $RUN app/App.exe 2>&1 >/dev/null | sed -E "s|$PWD/||; s/[0-9a-f]{16}/TOKEN/"
configure "<probing privatePath='Private/More'/><dependentAssembly>$identity<codeBase version='1.0.0.0' href='../v1/Lib.dll'/></dependentAssembly>"
echo "code base: $($RUN app/App.exe)"
cp Lib.dll app
echo "another publisher: $($RUN app/App.exe)"

$RUN gac install v1/Lib.dll v2/Lib.dll Lib.dll >/dev/null
echo "side by side: $($RUN app/App.exe)"
configure "<dependentAssembly>$identity<bindingRedirect oldVersion='2.0.0.0' newVersion='1.0.0.0'/></dependentAssembly>"
echo "downwards: $($RUN app/App.exe)"
configure "<dependentAssembly>$identity<bindingRedirect oldVersion='2.x' newVersion='1.0.0.0'/></dependentAssembly>"
$RUN app/App.exe 2>&1 | grep -o 'App.exe.config.*'

cp app/Plugin.dll modern
cs modern/App.dll -r:v2/Lib.dll -r:app/Plugin.dll Program.cs
echo ".NET 10, last resort: $($RUN modern/App.dll)"
cp v2/Lib.dll modern
echo ".NET 10, own copy: $($RUN modern/App.dll)"
