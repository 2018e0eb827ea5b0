using System;

class StartupHook
{
    static void Initialize()
    {
        string name = typeof(StartupHook).Assembly.GetName().Name;
        Console.WriteLine($"{name} runs before {System.Reflection.Assembly.GetEntryAssembly().GetName().Name}");
        if (name == "Faulty") throw new FormatException();
    }
}
