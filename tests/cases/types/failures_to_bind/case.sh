# What a call into an assembly throws when the file is wrong, missing or refused, and which handlers hear of it.
for name in Renamed Older Thrown Late Moved Initialized; do
  echo "[assembly: System.Reflection.AssemblyVersion(\"2.0\")] public class ${name}Class { public static int Get() => 1; }" > $name.cs
  cs $name.dll -t:library $name.cs
done
cs program.dll -r:{Renamed,Older,Thrown,Late,Moved,Initialized}.dll program.cs
cp Late.dll Renamed.dll
sed -i s/2.0/1.0/ Older.cs
cs Older.dll -t:library Older.cs
mkdir elsewhere
mv Late.dll Thrown.dll elsewhere
cs Home.dll -t:library Moved.cs
echo '[assembly: System.Reflection.AssemblyVersion("2.0"), System.Runtime.CompilerServices.TypeForwardedTo(typeof(MovedClass))]' > forward.cs
cs Moved.dll -t:library -r:Home.dll forward.cs
rm Home.dll
echo 'static class Start { [System.Runtime.CompilerServices.ModuleInitializer] internal static void Run() => throw new System.Exception(); }' > start.cs
cs Initialized.dll -t:library Initialized.cs start.cs
$RUN program.dll
