# Stack traces give files and lines from portable symbols, wherever those are.
cs beside.dll lines.cs -optimize- -debug:portable
cs embedded.dll lines.cs -optimize- -debug:embedded
$RUN beside.dll
$RUN embedded.dll
mv beside.pdb moved.pdb
$RUN beside.dll
$RUN embedded.dll beside.dll moved.pdb
