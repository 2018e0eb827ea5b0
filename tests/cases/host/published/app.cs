using System;
using System.Diagnostics;
using System.IO;
using System.Text.RegularExpressions;

bool onClaret = File.ReadAllText("/proc/self/maps").Contains("claret-code");
if (args is ["child", var parent])
{
    Console.WriteLine($"  its child has the same runtime: {parent == onClaret.ToString()}");
    return 0;
}

// Where a single file is unpacked is the runtime's own affair.
string Shown(string path) =>
    Regex.Replace(path, $"^{Regex.Escape(Environment.CurrentDirectory)}/(home/.*/)?", match => match.Groups[1].Success ? "UNPACKED/" : "");

using var self = Process.GetCurrentProcess();
string[] line = Environment.GetCommandLineArgs();
Console.WriteLine($"{Shown(Environment.ProcessPath)}, named {self.ProcessName}, module {Shown(self.MainModule.FileName)}");
Console.WriteLine($"  runs {Shown(line[0])} with [{string.Join('|', line[1..])}] in [{Shown(AppContext.BaseDirectory)}]");
Console.WriteLine($"  from [{Shown(typeof(Program).Assembly.Location)}] and [{Shown(typeof(Lib).Assembly.Location)}]");
Console.WriteLine($"  {Lib.Text} {AppContext.GetData("Flavour")}, line {new StackFrame(0, true).GetFileLineNumber()}");
Process.Start(Environment.ProcessPath, ["child", onClaret.ToString()]).WaitForExit();
return 3;
