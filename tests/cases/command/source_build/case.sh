# A C# file with packages, projects and other files is built by the SDK, and again only when one of its inputs changes.
# Claret's own: it is about the `claret` command.
export CLARET_HOME=$PWD/home CLARET_CACHE=on HOME=$PWD/user DOTNET_CLI_TELEMETRY_OPTOUT=1
mkdir -p feed lib more runtime user package/lib/net10.0
echo 'public static class Packaged { public static string Text => "package"; }' > package/Packaged.cs
cs package/lib/net10.0/Packaged.dll -t:library package/Packaged.cs
echo '<package><metadata><id>Packaged</id><version>1.0.0</version><authors>Tests</authors><description>A test.</description></metadata></package>' > package/Packaged.nuspec
(cd package && python3 -m zipfile -c ../feed/packaged.1.0.0.nupkg Packaged.nuspec lib)
echo '<configuration><packageSources><clear/><add key="feed" value="feed"/></packageSources></configuration>' > nuget.config
echo '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net10.0</TargetFramework><RunAnalyzers>false</RunAnalyzers></PropertyGroup></Project>' > lib/lib.csproj
echo 'public static class Project { public static string Text => "project"; }' > lib/Project.cs
echo 'static class Included { public static string Text => "include"; }' > more/Included.cs
cat > app.cs <<'END'
#!/usr/bin/env claret
#:package Packaged@1.0.0
#:project lib
#:include more/*.cs
#:property AssemblyName=Renamed
#:property RunAnalyzers=false
Console.WriteLine($"{Packaged.Text} {Project.Text} {Included.Text} {typeof(Program).Assembly.GetName().Name} {args[0]}");
END
$RUN app.cs built

# Without an SDK, it runs for as long as nothing changes.
ln -s "$DOTNET_ROOT/shared" runtime
without_sdk() { DOTNET_ROOT=$PWD/runtime $RUN app.cs "$1" 2> /dev/null || echo "$1: it must be built"; }
without_sdk unchanged
touch other.cs lib/notes.txt
without_sdk "other files"
for file in more/New.cs lib/New.cs Directory.Build.props; do
  touch $file
  without_sdk $file
  rm $file
done
without_sdk "as it was"
sed -i 's/"project"/"edited"/' lib/Project.cs
$RUN app.cs rebuilt
