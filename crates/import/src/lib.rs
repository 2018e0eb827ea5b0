//! Translates IL to IR, inlining as it goes.
