# The profile, the log of collections and the map for perf.
# Claret's own: no other runtime has the inspector.
export CLARET_CACHE=off
cs Program.dll Program.cs
$RUN run --tier interpret --profile interpreted.json --gc-log collections Program.dll >/dev/null
pid=$($RUN run --tier jit --profile compiled.json --perf-map on Program.dll)
grep -cE '^[0-9a-f]+ [0-9a-f]+ Program\.Main$' "/tmp/perf-$pid.map"
rm "/tmp/perf-$pid.map"
python3 - <<'END'
import json

for name in ("interpreted", "compiled"):
    file = json.load(open(f"{name}.json"))
    main = file["profiles"][0]
    assert main["type"] == "sampled" and sum(main["weights"]) == main["endValue"]
    stacks = [[file["shared"]["frames"][index]["name"] for index in stack] for stack in main["samples"]]
    print(next(stack[:3] for stack in stacks if any("Thread.Sleep" in frame for frame in stack)))
print([(line["index"], line["kind"], line["heap_bytes"] > 0) for line in map(json.loads, open("collections"))])
END
$RUN run --gc-log missing/log Program.dll 2>&1 || true
