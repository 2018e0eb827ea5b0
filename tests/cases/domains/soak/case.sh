# A moment of the soak test.
cs soak.dll "$claret_checkout/benchmarks/domains/soak.cs"
$RUN soak.dll 1
