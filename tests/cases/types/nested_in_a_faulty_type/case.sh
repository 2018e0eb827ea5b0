# What a scanner sees of a plug-in that is outdated and has lost a dependency: nested types stand or fall by themselves.
echo 'public interface IStep { }' > step.cs
echo 'public class Missing { } public interface IMissing { } public class Marker : System.Attribute { }' > missing.cs
cs Contract.dll -t:library step.cs
cs Missing.dll -t:library missing.cs
cs Plugin.dll -t:library -r:Contract.dll -r:Missing.dll Plugin.cs
echo 'public interface IStep { void Run(); }' > step.cs
cs Contract.dll -t:library step.cs
rm Missing.dll
cs Host.dll Host.cs
$RUN Host.dll
