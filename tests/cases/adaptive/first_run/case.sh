# A first run shares bytecode between instantiations, prepares methods ahead, and gives quick code to a crowd of hot ones.
# Claret's own: it is about Claret's counters.
export CLARET_CACHE=off
count() { grep -oE "\"$1\":[0-9]+" stats.json | cut -d: -f2; }
{
  echo 'using System; using System.Collections.Generic; long sum = 0;'
  echo 'for (int turn = 0; turn < 3000; turn++) { System.Threading.Thread.Sleep(turn % 100 == 0 ? 20 : 0);'
  for i in {1..200}; do echo "sum += C$i.Run(turn);"; done
  echo '} Console.WriteLine(sum);'
  for i in {1..200}; do
    echo "class C$i { public static int Run(int n) => new List<C$i> { new() }.Count + (n % 2 == 0 ? $i : n); }"
  done
} >Program.cs
cs Program.dll Program.cs
$RUN --tier adaptive --stats stats.json Program.dll
(($(count methods_shared) > 400)) && echo "shared"
(($(nproc) == 1 || $(count methods_foreseen) > 0)) && echo "foreseen"
(($(count methods_compiled_quickly) > 0)) && echo "compiled quickly"
