// Which methods of a custom marshaler are called, and in what order, for each direction of parameter and of call.
// Unlike .NET 11: it does not find an inherited `GetInstance`.
using System;
using System.Runtime.InteropServices;

class Logger(string cookie) : ICustomMarshaler
{
    public static ICustomMarshaler GetInstance(string cookie) => cookie == "none" ? null : new Logger(cookie);
    public IntPtr MarshalManagedToNative(object value) { Console.Write($" toNative({value})"); return ((string)value).Length; }
    public object MarshalNativeToManaged(IntPtr native) { Console.Write($" toManaged({native})"); return new string('m', (int)native); }
    public void CleanUpManagedData(object value) => Console.Write($" cleanManaged({value})");
    public int GetNativeDataSize() => -1;
    public void CleanUpNativeData(IntPtr native)
    {
        Console.Write($" cleanNative({native})");
        if (cookie == "throws") throw new InvalidOperationException();
    }
}

class NoFactory { }
class ThrowingFactory() : Logger("") { public static ICustomMarshaler GetInstance(string cookie) => throw new TimeoutException(); }
class OnlyFactory { public static ICustomMarshaler GetInstance(string cookie) => new Logger(cookie); }
class Derived() : Logger("");

unsafe class Program
{
    const UnmanagedType Custom = UnmanagedType.CustomMarshaler;
    delegate void Plain([MarshalAs(Custom, MarshalType = "Logger")] string text);
    delegate void Both([In, Out, MarshalAs(Custom, MarshalType = "Logger")] string text);
    delegate void OnlyOut([Out, MarshalAs(Custom, MarshalType = "Logger")] string text);
    delegate void ByRef([MarshalAs(Custom, MarshalType = "Logger")] ref string text);
    delegate void ByIn([In, MarshalAs(Custom, MarshalType = "Logger")] ref string text);
    delegate void ByOut([MarshalAs(Custom, MarshalType = "Logger")] out string text);
    [return: MarshalAs(Custom, MarshalType = "Logger")] delegate string Result();
    delegate void FailsToClean([MarshalAs(Custom, MarshalType = "Logger", MarshalCookie = "throws")] string text);
    delegate void Null([MarshalAs(Custom, MarshalType = "Logger", MarshalCookie = "none")] string text);
    delegate void Missing([MarshalAs(Custom, MarshalType = "Nowhere")] string text);
    delegate void Empty([MarshalAs(Custom, MarshalType = "")] string text);
    delegate void Lacking([MarshalAs(Custom, MarshalType = "NoFactory")] string text);
    delegate void Throwing([MarshalAs(Custom, MarshalType = "ThrowingFactory")] string text);
    delegate void Wrong([MarshalAs(Custom, MarshalType = "OnlyFactory")] string text);
    delegate void Inherited([MarshalAs(Custom, MarshalType = "Derived")] string text);
    delegate void OfValue([MarshalAs(Custom, MarshalType = "Logger")] int number);
    delegate void OfOtherClass([MarshalAs(Custom, MarshalType = "Logger")] out object value);

    [UnmanagedCallersOnly] static void Take(nint value) => Console.Write($" C({value})");
    [UnmanagedCallersOnly] static void Change(nint* value) { Console.Write($" C({*value})"); *value = 3; }
    [UnmanagedCallersOnly] static nint Give() => 4;

    static T Taking<T>() => Marshal.GetDelegateForFunctionPointer<T>((nint)(delegate* unmanaged<nint, void>)&Take);
    static T Changing<T>() => Marshal.GetDelegateForFunctionPointer<T>((nint)(delegate* unmanaged<nint*, void>)&Change);

    static void Show(string what, Action call)
    {
        Console.Write(what + ":");
        try { call(); }
        catch (Exception e) { Console.Write(" " + e.GetType().Name); }
        Console.WriteLine();
    }

    static void CallBack<T>(string what, T callback, bool byRef) => Show("callback " + what, () =>
    {
        nint value = 2;
        ((delegate* unmanaged<nint, void>)Marshal.GetFunctionPointerForDelegate(callback))(byRef ? (nint)(&value) : value);
        Console.Write($" -> {value}");
        GC.KeepAlive(callback);
    });

    static void Main()
    {
        Show("plain", () => Taking<Plain>()("ab"));
        Show("null", () => Taking<Plain>()(null));
        Show("in and out", () => Taking<Both>()("ab"));
        Show("ref", () => { string text = "ab"; Changing<ByRef>()(ref text); Console.Write(" -> " + text); });
        Show("ref in", () => { string text = "ab"; Changing<ByIn>()(ref text); Console.Write(" -> " + text); });
        Show("ref out", () => { string text = "ab"; Changing<ByOut>()(out text); Console.Write(" -> " + text); });
        Show("result", () => Console.Write(" -> " + Marshal.GetDelegateForFunctionPointer<Result>((nint)(delegate* unmanaged<nint>)&Give)()));
        Show("cleaning throws", () => Taking<FailsToClean>()("ab"));
        Show("no instance", () => Taking<Null>()("ab"));
        Show("no class", () => Taking<Missing>()("ab"));
        Show("no name", () => Taking<Empty>()("ab"));
        Show("no factory", () => Taking<Lacking>()("ab"));
        Show("factory throws", () => Taking<Throwing>()("ab"));
        Show("only a factory", () => Taking<Wrong>()("ab"));
        Show("inherited factory", () => Taking<Inherited>()("ab"));
        Show("value type", () => Taking<OfValue>()(1));
        Show("object", () => { Changing<OfOtherClass>()(out object value); Console.Write(" -> " + value); });

        CallBack<Plain>("plain", text => Console.Write($" got({text})"), false);
        CallBack<Both>("in and out", text => Console.Write($" got({text})"), false);
        CallBack<OnlyOut>("out", text => Console.Write($" got({text})"), false);
        CallBack<ByRef>("ref", (ref string text) => text += "xyz", true);
        CallBack<ByIn>("ref in", (ref string text) => text += "xyz", true);
        CallBack<ByOut>("ref out", (out string text) => text = "xyz", true);
        Result result = () => "xyz";
        Show("callback result", () => Console.Write(" -> " + ((delegate* unmanaged<nint>)Marshal.GetFunctionPointerForDelegate(result))()));
        GC.KeepAlive(result);
    }
}
