//! What the .NET class library calls in its runtime.
