# Reflective calls give the same results whether the library interprets them or emits a stub.
cs app.dll -unsafe app.cs
for switch in '' '"Switch.System.Reflection.Force'{Interpreted,Emit}'Invoke":true'; do
    framework='"framework":{"name":"Microsoft.NETCore.App","version":"10.0.0"}'
    echo "{\"runtimeOptions\":{$framework,\"configProperties\":{$switch}}}" >app.runtimeconfig.json
    $RUN app.dll
done
