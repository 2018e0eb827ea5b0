// Fixed answers of the runtime: the messages that loader exceptions fall back on, and the state of the debugger.
using System;
using System.IO;
using System.Reflection;

Console.WriteLine(new FileLoadException(null, "a.dll").Message);
Console.WriteLine(new FileNotFoundException(null, "a.dll").Message);
Console.WriteLine(new BadImageFormatException(null, "a.dll").Message);
Console.WriteLine(new TypeLoadException(null).Message);
Console.WriteLine(System.Diagnostics.Debugger.IsLogging());
Console.WriteLine(System.Diagnostics.Debugger.Launch());
