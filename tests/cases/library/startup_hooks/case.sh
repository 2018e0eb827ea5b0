# Startup hooks run before Main: those of the variable, by path or by name, and then those of the configuration.
cs Program.dll Program.cs
for name in First Second Faulty; do cs $name.dll -t:library Hook.cs; done
DOTNET_STARTUP_HOOKS=$PWD/First.dll:Second $RUN Program.dll
DOTNET_STARTUP_HOOKS=Faulty $RUN Program.dll 2>/dev/null || echo "failed"
DOTNET_STARTUP_HOOKS=Missing $RUN Program.dll 2>/dev/null || echo "failed"
sed -i 's/"tfm"/"configProperties":{"STARTUP_HOOKS":"First"},&/' Program.runtimeconfig.json
DOTNET_STARTUP_HOOKS=Second $RUN Program.dll
sed -i 's/"STARTUP_HOOKS"/"System.StartupHookProvider.IsSupported":false,&/' Program.runtimeconfig.json
$RUN Program.dll
