//! A .NET runtime.
