using System;
using System.IO;
using System.IO.Compression;
using System.Linq.Expressions;
using System.Runtime.Loader;

Console.WriteLine($"{args[1]} {Lib.Answer():x}");
var folder = Path.GetFileName(AppContext.BaseDirectory.TrimEnd('/'));
var command = Path.GetFileName(Environment.GetCommandLineArgs()[0]);
Console.WriteLine($"location '{typeof(Lib).Assembly.Location}', base {folder}, command {command}");

var emitted = Expression.Lambda<Func<int>>(Expression.Multiply(Expression.Constant(6), Expression.Constant(7))).Compile();
var plugin = new AssemblyLoadContext("plug-in", true).LoadFromAssemblyPath(Path.GetFullPath(args[0]));
var (packed, unpacked) = (new MemoryStream(), new MemoryStream());
using (var stream = new GZipStream(packed, CompressionMode.Compress, true)) stream.Write(new byte[1000]);
packed.Position = 0;
new GZipStream(packed, CompressionMode.Decompress).CopyTo(unpacked);
Console.WriteLine($"emitted {emitted()}, plug-in {plugin.GetType("Plugin").GetMethod("Run").Invoke(null, null)}, compressed {unpacked.Length}");

try
{
    Fail();
}
catch (Exception exception) { Console.WriteLine($"line {new System.Diagnostics.StackTrace(exception, true).GetFrame(0).GetFileLineNumber()}"); }
return 3;

static void Fail() => throw new Exception();
