using System;
using System.IO;
using System.Reflection;
using System.Runtime.CompilerServices;

class Hidden { static int Answer() => 42; }

public static class Program
{
    [UnsafeAccessor(UnsafeAccessorKind.StaticMethod, Name = "Answer")]
    static extern int Reach([UnsafeAccessorType("Hidden")] object type);

    public static int Twice(int value) => 2 * value;

    static void Main()
    {
        Console.WriteLine(Reach(null));
        var copy = Assembly.Load(File.ReadAllBytes(typeof(Program).Assembly.Location));
        Console.WriteLine(copy.GetType("Program").GetMethod("Twice").Invoke(null, [21]));
    }
}
