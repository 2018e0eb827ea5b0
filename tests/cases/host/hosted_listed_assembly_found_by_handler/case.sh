# Under the stock launcher, deps.json lists an assembly that is not beside the program; a Resolving handler supplies it.
mkdir elsewhere root root/shared
cs elsewhere/Shared.dll -t:library Shared.cs
cs Program.dll -r:elsewhere/Shared.dll Program.cs
cp -RL "$DOTNET_ROOT"/{dotnet,host} root
cp -RL "$DOTNET_ROOT"/shared/Microsoft.NETCore.App root/shared
[[ $RUN == */oracle ]] || cp "$LIBCORECLR" root/shared/Microsoft.NETCore.App/10.*/
root/dotnet Program.dll
