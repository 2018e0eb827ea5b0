# The plug-in host in examples/.
# Claret's own: .NET 10 has no secondary domains.
"$claret_checkout/examples/plugin_host/demo" "$RUN"
