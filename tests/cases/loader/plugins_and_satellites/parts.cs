#if HELPER
public static class Helper { public static int Answer => 42; }
#elif LATE
[assembly: System.Reflection.AssemblyVersion("2.0.0.0")]
public static class Late
{
    public static string Word => "late";
    public static int Line() => new System.Diagnostics.StackFrame(0, true).GetFileLineNumber();
}
#elif PLUGIN
public static class Plugin { public static int Run() => Helper.Answer; }
#elif SATELLITE
[assembly: System.Reflection.AssemblyCulture("fr")]
#endif
