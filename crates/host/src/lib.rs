//! Finds .NET and reads an application's configuration.
