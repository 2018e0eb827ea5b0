// Makes a launcher with the SDK's own library, as `dotnet publish` would, in a fraction of the time.
//
//   publish apphost LAUNCHER PROGRAM      PROGRAM is relative to LAUNCHER
//   publish bundle FOLDER OUTPUT OPTIONS  FOLDER holds `app` and its files; OPTIONS are HostModel's BundleOptions

using System;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

if (args is ["apphost" or "singlefilehost", var launcher, var program])
{
    string packs = Path.Join(Environment.GetEnvironmentVariable("DOTNET_ROOT"), "packs");
    HostWriter.CreateAppHost(Directory.GetFiles(packs, args[0], SearchOption.AllDirectories).Max(), launcher, program);
}
else if (args is ["bundle", var folder, var output, var options])
{
    var files = Directory.GetFiles(folder, "*", SearchOption.AllDirectories);
    var bundler = new Bundler("app", output, Enum.Parse<BundleOptions>(options), OSPlatform.Linux, Architecture.X64, new Version(10, 0));
    bundler.GenerateBundle([.. files.Select(file => new FileSpec(file, Path.GetRelativePath(folder, file)))]);
}
else
{
    throw new ArgumentException(string.Join(' ', args));
}
