//! Binds assemblies, and loads and lays out types.
