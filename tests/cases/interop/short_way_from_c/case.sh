# Claret's own: it checks which way a call from C takes. An exception or an abort ends such a call as it does any other.
cs app.dll app.cs
CLARET_TIER=jit CLARET_CACHE=off $RUN app.dll 2> /dev/null || echo "status $?"
