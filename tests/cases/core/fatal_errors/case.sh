# A stack overflow or an unhandled exception prints a managed trace, inlined frames included, and aborts.
cs p.dll Program.cs
run() { local code=0; $RUN p.dll "$1" 2> errors || code=$?; echo "$1: status $code"; }
for overflow in recursion thread stackalloc; do
  run $overflow
  head -n 1 errors
  grep -oE 'Program\.(Even|Odd|Hoard)' errors | sort -u
done
run throw
grep -v Aborted errors
run fail
head -n 2 errors
