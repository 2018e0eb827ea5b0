# A moment of the soak test.
# Claret's own: .NET 10 has no secondary domains.
cs soak.dll "$claret_checkout/benchmarks/domains/soak.cs"
$RUN soak.dll 1
