# Each switch turns its optimization off, and the results stay the same.
# Claret's own: it is about Claret's switches and counters.
export CLARET_CACHE=off
cs traces.dll "$CASE_FOLDER/../trace_trees.cs"
counter() { grep -oE "\"$1\":[0-9]+" stats.json | sed -E 's/:0$/ none/; s/:[0-9]+$/ some/'; }
for option in --traces=on --traces=off --speculation=off --inline-caches=off --escape-analysis=off; do
  $RUN --tier adaptive "$option" --stats stats.json traces.dll | cmp - "$CASE_FOLDER/../trace_trees.out"
  case $option in
    --traces=*) echo "$option $(counter traces_compiled)" ;;
    --speculation=*) echo "$option $(counter deoptimizations)" ;;
  esac
done
