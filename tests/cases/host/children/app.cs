using System;
using System.Diagnostics;
using System.IO;

string runtime = File.ReadAllText("/proc/self/maps").Contains("claret-code").ToString();
if (args is [var how, var parent])
{
    int variables = Environment.GetEnvironmentVariables().Count;
    Console.WriteLine($"{how}: same runtime {parent == runtime}, {variables} variables");
    return;
}

string program = typeof(Program).Assembly.Location, root = Environment.GetEnvironmentVariable("DOTNET_ROOT");
void Start(string file, string folder, params string[] arguments)
{
    var start = new ProcessStartInfo(file, [.. arguments, runtime]) { WorkingDirectory = folder };
    start.Environment.Clear();
    start.Environment["DOTNET_ROOT"] = root;
    start.Environment["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1";
    using var child = Process.Start(start);
    child.WaitForExit();
}

Start(Environment.ProcessPath, "", program, "its own host");
Start("dotnet", "", program, "dotnet, through a link on PATH");
Start(Path.Join(root, "dotnet"), "/", "exec", "--roll-forward", "Major", program, "dotnet exec");
Start(Path.GetFullPath("other/worker"), "/", "another program's executable");
Start("/bin/sh", "", "-c", "echo a native program: $(env | grep -c CLARET)");
