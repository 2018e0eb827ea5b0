#if V1
[assembly: System.Reflection.AssemblyVersion("1.0.0.0")]
#else
[assembly: System.Reflection.AssemblyVersion("2.0.0.0")]
#endif

public static class Lib
{
    static readonly System.Reflection.Assembly Own = typeof(Lib).Assembly;

    public static string Describe() => Own.GetName().Version + " from "
        + (Own.GlobalAssemblyCache ? "the GAC" : System.IO.Path.GetFileName(System.IO.Path.GetDirectoryName(Own.Location)));
}
