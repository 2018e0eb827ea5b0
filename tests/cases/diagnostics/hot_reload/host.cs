using System;
using System.ComponentModel;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Metadata;
using System.Threading;

const BindingFlags All = BindingFlags.DeclaredOnly | BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;
var assembly = typeof(Shop).Assembly;
Console.WriteLine($"supported: {MetadataUpdater.IsSupported}");
void Refused(Assembly target, byte[] metadata)
{
    try { MetadataUpdater.ApplyUpdate(target, metadata, File.ReadAllBytes("1.il"), []); }
    catch (InvalidOperationException) { Console.WriteLine("refused"); }
}
if (args.Length > 0)
{
    Refused(assembly, File.ReadAllBytes("1.meta"));
    return;
}
Refused(typeof(Program).Assembly, File.ReadAllBytes("1.meta"));
Refused(assembly, File.ReadAllBytes("1.meta")[..40]);

// This thread's loop is hot before the first edit, and must see each.
int rate = 0;
new Thread(() => { for (;;) Volatile.Write(ref rate, Shop.Rate()); }) { IsBackground = true }.Start();
Thread.Sleep(100);

var (shop, numbers, words) = (new Shop(), new Shelf<int>(), new Shelf<string>());
Func<string> visit = shop.Visit;
for (int version = 0; version <= 3; version++)
{
    if (version > 0)
    {
        MetadataUpdater.ApplyUpdate(assembly, File.ReadAllBytes($"{version}.meta"), File.ReadAllBytes($"{version}.il"), []);
        var handler = Type.GetType("System.Reflection.Metadata.RuntimeTypeMetadataUpdateHandler");
        handler.GetMethod("ClearCache").Invoke(null, [null]);
    }
    while (Volatile.Read(ref rate) != Shop.Rate()) Thread.Yield();
    Console.WriteLine($"version {version}: rate {rate}, {typeof(Shop).GetMethod("Rate").GetCustomAttribute<DescriptionAttribute>()?.Description}");
    Console.WriteLine(shop.Visit());
    GC.Collect();
    Console.WriteLine(visit());
    Console.WriteLine(new Shop().Visit());
    Console.WriteLine($"{numbers.Put(version)} {numbers.Put(9)} {words.Put($"w{version}")} {words.Put("x")}");
    var members = typeof(Shop).GetMembers(All).Select(member => member.Name).Where(name => !name.Contains('<'));
    Console.WriteLine(string.Join(" ", members.Distinct().Order(StringComparer.Ordinal)));
}

var owner = typeof(Shop).GetField("owner", All);
owner.SetValue(shop, "reflected");
Console.WriteLine($"{owner.GetValue(shop)}; {shop.Visit()}; {typeof(Shop).GetProperty("Stock").GetValue(shop)}");
var greet = typeof(Shop).GetMethod("Greet", All);
Console.WriteLine($"{string.Join(" ", greet.GetParameters().Select(each => each.Name))}: {greet.Invoke(shop, ["ho", 3])}");
Console.WriteLine(Activator.CreateInstance(assembly.GetType("Receipt"), 5));
