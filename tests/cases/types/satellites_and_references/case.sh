# Where satellites are looked for, and every way in which a reference assembly can be met.
mkdir -p plugin/{de,fr-ca,it} ref
echo '[assembly: System.Reflection.AssemblyVersion("2.0")] public class Words { }' > words.cs
cs plugin/Words.dll -t:library words.cs
satellite() {
  echo "[assembly: System.Reflection.AssemblyCulture(\"$2\"), System.Reflection.AssemblyVersion(\"2.0\")]" > culture.cs
  cs "$1" -t:library culture.cs
}
satellite plugin/de/Words.resources.dll de
satellite plugin/fr-ca/Words.resources.dll fr-CA
satellite plugin/it/Words.resources.dll es
echo 'public static class Answer { public static int Get() => 42; }' > answer.cs
cs ref/Answer.dll -t:library -refonly answer.cs
cs host.dll -r:ref/Answer.dll host.cs
$RUN host.dll
echo '-- beside the program'
cp -r ref/Answer.dll plugin/* .
$RUN host.dll beside
