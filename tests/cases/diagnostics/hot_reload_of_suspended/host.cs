using System;
using System.IO;
using System.Reflection.Metadata;
using System.Threading.Tasks;

var gate = new TaskCompletionSource();
var old = Shop.Waits(gate.Task);
MetadataUpdater.ApplyUpdate(typeof(Shop).Assembly, File.ReadAllBytes("1.meta"), File.ReadAllBytes("1.il"), []);
var fresh = Shop.Waits(gate.Task);
gate.SetResult();
Console.WriteLine($"{await old}, {await fresh}, {typeof(Shop).GetMethod("Waits").MethodImplementationFlags}");
