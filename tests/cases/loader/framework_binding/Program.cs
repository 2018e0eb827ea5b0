using System;

static class Program
{
    static string Try(Func<string> describe)
    {
        try { return describe(); }
        catch (System.IO.IOException e) { return e.GetType().Name; }
    }

    static void Main() => Console.WriteLine("own " + Try(() => Lib.Describe()) + ", plug-in's " + Try(() => Plugin.Describe()));
}
