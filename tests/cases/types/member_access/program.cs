using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

#if IGNORING
[assembly: IgnoresAccessChecksTo("Library")]
namespace System.Runtime.CompilerServices
{
    class IgnoresAccessChecksToAttribute(string name) : Attribute { }
}
#endif

class Heir : Widget
{
    public static object OfBase() => new Widget().Protected + ProtectedMethod() + Either() + ProtectedNested.Get();
    public static object OfBoth() => Both();
    public class Inner { public static object OfBase() => ProtectedMethod(); }
}

class Holder<T>
{
    public static object Use() => new List<T[]> { new T[1] }.Count + Shared.Name<T>() + (new object() is T);
    public static object Leak() => new Dictionary<T, Secret>().Count;
}

static unsafe class Program
{
    static void Try(string what, Func<object> use)
    {
        try { use(); Console.WriteLine($"{what}: allowed"); }
        catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}" + (what.EndsWith('!') ? " " + e.Message : "")); }
    }

    [UnsafeAccessor(UnsafeAccessorKind.Field, Name = "Private")]
    static extern ref int PrivateOf(Widget widget);

    static object CallPrivate(string unused, int[] too) => Widget.PrivateMethod();
    static object ReadPrivate() => new Widget().Private;
    static object MakeArray() => new Secret[1];
    static object Skipped(bool taken) => taken ? Widget.PrivateMethod() : 0;
    static object Caught() { try { throw new Exception(); } catch (SecretError) { return 1; } catch { return 0; } }
    static object Local() { SecretValue value = default; return (nint)(&value); }
    static object InHolder(string name) =>
        typeof(Holder<>).MakeGenericType(Shared.SecretType).GetMethod(name).CreateDelegate<Func<object>>()();

    static void Main()
    {
        Try("private method!", () => CallPrivate(null, null));
        Try("private field!", ReadPrivate);
        Try("array of an internal class!", MakeArray);
        Try("a call that is not reached", () => Skipped(false));
        Try("private constructor", () => new Widget(1));
        Try("store", () => new Widget().Internal = 1);
        Try("address of a static", () => System.Threading.Interlocked.Increment(ref Widget.PrivateStatic));
        Try("internal method", () => Widget.InternalMethod());
        Try("internal virtual method", () => new Widget().Virtual());
        Try("delegate", () => new Func<int>(Widget.PrivateMethod));
        Try("virtual delegate", () => new Func<int>(new Widget().Virtual));
        Try("protected, from outside", () => Widget.ProtectedMethod());
        Try("protected internal, from outside", () => Widget.Either());
        Try("protected class, from outside", () => Widget.ProtectedNested.Get());
        Try("protected, from a subclass", Heir.OfBase);
        Try("protected, from inside a subclass", Heir.Inner.OfBase);
        Try("private protected, from a subclass", Heir.OfBoth);
        Try("private class", () => Widget.PrivateNested.Get());
        Try("method of an internal class", () => Secret.Get());
        Try("field of an internal class", () => Secret.Count);
        Try("type argument", () => new List<Secret[]>());
        Try("method's type argument", () => Shared.Name<Secret>());
        Try("own type parameter", () => InHolder("Use"));
        Try("beside its own type parameter", () => InHolder("Leak"));
        Try("is", () => Shared.Boxed is Secret);
        Try("cast", () => (Secret[])Array.CreateInstance(Shared.SecretType, 1));
        Try("box", () => default(SecretValue));
        Try("unbox", () => { var value = (SecretValue)Shared.Boxed; return (nint)(&value); });
        Try("typeof", () => typeof(Secret));
        Try("sizeof", () => sizeof(SecretValue));
        Try("local", Local);
        Try("catch", Caught);
        Try("unsafe accessor", () => PrivateOf(new Widget()));
        Try("reflection", () => Shared.SecretType.GetMethod("Get").Invoke(null, null));
    }
}
