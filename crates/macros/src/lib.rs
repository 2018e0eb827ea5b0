//! Attributes that declare CoreLib's native calls.
