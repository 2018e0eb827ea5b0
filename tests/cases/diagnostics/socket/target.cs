using System;
using System.Diagnostics.Tracing;
using System.Threading;

[EventSource(Name = "Shop")]
class Shop : EventSource
{
    public static readonly Shop Log = new();
    public static string Item = "teapot";

    public void Sold(string what) => WriteEvent(1, what);

    protected override void OnEventCommand(EventCommandEventArgs command)
    {
        if (command.Command == EventCommand.Enable && command.Arguments.TryGetValue("item", out string item)) Item = item;
    }
}

static class Program
{
    static void KeepSelling()
    {
        for (; ; Thread.Sleep(5)) Shop.Log.Sold("sold a " + Shop.Item);
    }

    static void Main()
    {
        Shop.Log.Sold("sold a teapot");
        new Thread(KeepSelling) { IsBackground = true }.Start();
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
        Console.WriteLine($"GIVEN is '{Environment.GetEnvironmentVariable("GIVEN")}'; enabled: {Shop.Log.IsEnabled()}");
    }
}
