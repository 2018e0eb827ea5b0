// Compiled code may fold a static readonly field, so reflection can set one only while its type is being initialized.
using System;

static class Program
{
    public static void Set(Type type, string when)
    {
        try { type.GetField("Value").SetValue(null, when); Console.WriteLine($"{when}: set"); }
        catch (Exception e) { Console.WriteLine($"{when}: {e.GetType().Name}"); }
    }

    static void Main()
    {
        Console.WriteLine(Early.Value);
        Set(typeof(Early), "afterwards");
        Set(typeof(Untouched), "first use");
        Set(typeof(Untouched), "second use");
        Console.WriteLine($"{Early.Value}, {Untouched.Value}");
    }
}

class Early
{
    public static readonly string Value = "initial";
    static Early() => Program.Set(typeof(Early), "in the initializer");
}

class Untouched
{
    public static readonly string Value;
    static Untouched() => Value = "initial";
}
