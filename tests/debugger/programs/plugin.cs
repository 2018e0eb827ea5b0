public static class Plugin
{
    public static void Run(string when)
    {
        System.Console.WriteLine(when); // plugin runs
    }
}
