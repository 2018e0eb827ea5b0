// With OPEN, everything is public. The program is built against that, and run against the other.
using System;
using System.Runtime.CompilerServices;

#if OPEN
public class Secret { public static int Get() => 1; public static int Count; }
public struct SecretValue { public int Number; }
public class SecretError : Exception { }
public class Widget
{
    public Widget() { }
    public Widget(int hidden) { }
    public int Private, Internal, Protected;
    public static int PrivateStatic;
    public static int PrivateMethod() => 1;
    public static int InternalMethod() => 1;
    public static int ProtectedMethod() => 1;
    public static int Either() => 1;
    public static int Both() => 1;
    public virtual int Virtual() => 1;
    public class PrivateNested { public static int Get() => 1; }
    public class ProtectedNested { public static int Get() => 1; }
}
#else
#if FRIEND
[assembly: InternalsVisibleTo("program")]
#endif
class Secret { public static int Get() => 1; public static int Count; }
struct SecretValue { public int Number; }
class SecretError : Exception { }
public class Widget
{
    public Widget() { }
    Widget(int hidden) { }
    int Private;
    internal int Internal;
    protected int Protected;
    static int PrivateStatic;
    static int PrivateMethod() => 1;
    internal static int InternalMethod() => 1;
    protected static int ProtectedMethod() => 1;
    protected internal static int Either() => 1;
    private protected static int Both() => 1;
    internal virtual int Virtual() => 1;
    class PrivateNested { public static int Get() => 1; }
    protected class ProtectedNested { public static int Get() => 1; }
}
#endif

public static class Shared
{
    public static string Name<T>() => typeof(T).Name;
    public static Type SecretType => typeof(Secret);
    public static object Boxed => new SecretValue();
}
