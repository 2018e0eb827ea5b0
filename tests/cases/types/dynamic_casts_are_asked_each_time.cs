// An IDynamicInterfaceCastable object answers for itself wherever it is cast, however hot the code is.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

interface IGreeter { string Greet(string name); string Wave() => "waves"; string Echo<T>(T value); }
interface IOther { void Do(); }
interface IUnmarked { void Do(); }
interface IMissing { void Do(); }
interface IOfClass { void Do(); }
interface IUnrelated { void Do(); }
interface IHalf { void Do(); }

[DynamicInterfaceCastableImplementation]
interface IPolite : IGreeter, IHalf
{
    string IGreeter.Greet(string name) => $"{((Chameleon)this).Title} {name} {Wave()}";
    string IGreeter.Echo<T>(T value) => typeof(T).Name + value;
}
interface INotMarked : IUnmarked { void IUnmarked.Do() { } }

class Chameleon(bool greets) : IDynamicInterfaceCastable, IDisposable
{
    public bool Greets = greets;
    public int Asked;
    public string Title => "Dear";
    public void Dispose() { }

    public bool IsInterfaceImplemented(RuntimeTypeHandle handle, bool mustBe)
    {
        Asked++;
        Type type = Type.GetTypeFromHandle(handle);
        if (type == typeof(IOther))
            return mustBe ? throw new NotSupportedException() : false;
        return Greets;
    }

    public RuntimeTypeHandle GetInterfaceImplementation(RuntimeTypeHandle handle) => Type.GetTypeFromHandle(handle).Name switch
    {
        "IUnmarked" => typeof(INotMarked).TypeHandle,
        "IMissing" => default,
        "IOfClass" => typeof(string).TypeHandle,
        _ => typeof(IPolite).TypeHandle,
    };
}

sealed class Heir() : Chameleon(true);

static class Program
{
    static void Show(string what, Func<object> get)
    {
        try { Console.WriteLine($"{what}: {get()}"); }
        catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}"); }
    }

    static T Cast<T>(object value) => (T)value;

    static void Main()
    {
        Chameleon yes = new(true), no = new(false);
        object[] all = [yes, no, "text"];
        int greeted = 0;
        for (int i = 0; i < 300_000; i++)
            if (all[i % 3] is IGreeter greeter) greeted += greeter.Wave().Length;
        Console.WriteLine($"{greeted} {yes.Asked} {no.Asked}");

        Show("new", () => (object)new Heir() is IGreeter);
        Show("call", () => ((IGreeter)yes).Greet("reader"));
        Show("generic method", () => Cast<IGreeter>(yes).Echo(1));
        Show("delegate", () => new Func<string, string>(((IGreeter)yes).Greet)("delegate"));
        Show("refused", () => (IGreeter)no);
        Show("asked softly", () => yes is IOther);
        Show("throws", () => (IOther)yes);
        Show("class", () => (object)yes is Uri);
        Show("its own interface", () => { no.Asked = 0; return ((object)no is IDisposable, no.Asked); });
        Show("reflection", () => (typeof(IGreeter).IsInstanceOfType(yes), typeof(IGreeter).IsInstanceOfType(no), typeof(IGreeter).IsAssignableFrom(typeof(Chameleon))));
        Show("invoke", () => typeof(IGreeter).GetMethod("Greet").Invoke(yes, ["invoked"]));
        Show("store", () => (((object[])new IGreeter[1])[0] = yes) == yes);
        Show("refused store", () => ((object[])new IGreeter[1])[0] = no);
        Show("list", () => new List<IGreeter> { (IGreeter)yes }[0].Wave());
        Show("unmarked", () => { ((IUnmarked)yes).Do(); return 0; });
        Show("no implementation", () => { ((IMissing)yes).Do(); return 0; });
        Show("a class", () => { ((IOfClass)yes).Do(); return 0; });
        Show("unrelated", () => { ((IUnrelated)yes).Do(); return 0; });
        Show("method left out", () => { ((IHalf)yes).Do(); return 0; });
        yes.Greets = false;
        Show("changed its mind", () => yes is IGreeter);
    }
}
