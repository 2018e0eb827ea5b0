# The plug-in host in examples/.
"$claret_checkout/examples/plugin_host/demo" "$RUN"
