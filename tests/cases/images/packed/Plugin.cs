public static class Plugin
{
    public static int Run() => System.Linq.Enumerable.Sum(new[] { 3, 4 });
}
