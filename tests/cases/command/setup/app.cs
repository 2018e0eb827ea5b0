using System;
using System.IO;

string maps = File.ReadAllText("/proc/self/maps");
Console.WriteLine($"{Path.GetFileName(Environment.ProcessPath)} [{string.Join('|', args)}]: "
    + $"Claret {maps.Contains("claret-code")}, CoreCLR {maps.Contains("libcoreclr")}, saved code {maps.Contains(".image")}");
