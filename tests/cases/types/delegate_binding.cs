// Delegates to static virtual, inherited, default and generic methods, made by IL and by reflection.
// Unlike .NET 11: its `Method` is the virtual method, not the override.
using System;
using System.Reflection;

interface IRules<TSelf> where TSelf : IRules<TSelf>
{
    static virtual string Required(string text) => null;
    static virtual string Optional(string text) => "default " + text;
    static virtual string Generic<T>(T value) => $"default {typeof(T).Name} {value}";
    static virtual (long, long, long, long, long, long, long) Wide(int first) => (first, 2, 3, 4, 5, 6, 7);
    string Instance() => "default instance";
}

interface IStrict<TSelf> : IRules<TSelf> where TSelf : IRules<TSelf>
{
    static string IRules<TSelf>.Optional(string text) => "strict " + text;
}

class Loose : IRules<Loose> { public static string Required(string text) => "loose " + text; }
struct Strict : IStrict<Strict> { static string IRules<Strict>.Required(string text) => "required " + text; }

class Page
{
    public string Title() => "page";
    string Hidden() => "private of page";
    public static string Make() => "static of page";
    static string Secret() => "private static of page";
    public virtual string Kind() => "plain";
    public string Shadowed() => "of page";
    public virtual string Reslotted() => "of page";
    public string Pick(string text) => "string";
    public string Any<T>() => "generic";
    public string Narrow(object value) => "wide parameter";
}

class Home : Page
{
    public override string Kind() => "home";
    public new string Shadowed() => "of home";
    public new virtual string Reslotted() => "of home";
    public string Pick(int number) => "int";
}

class Box<T> { public string Name() => typeof(T).Name; public static string Static() => typeof(T).Name; }
class Crate : Box<Uri> { }
struct Point { public int X; public string Show() => "point " + X; }

static class Program
{
    static void Show(string what, Func<object> get)
    {
        try { Console.WriteLine($"{what}: {get()}"); }
        catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}"); }
    }

    static void Use<T>() where T : IRules<T>, new()
    {
        Func<string, string> required = T.Required, optional = T.Optional;
        Show("required", () => required("a") + " " + required.Method.DeclaringType.Name + " " + (required.Target == null));
        Show("optional", () => optional(null) + " " + optional.Method.DeclaringType.Name + " " + optional.Method.Name);
        Show("equal", () => optional == new Func<string, string>(T.Optional));
        Show("combined", () => (required + optional)("b"));
        Show("dynamic", () => optional.DynamicInvoke("c"));
        Show("generic", () => new Func<int, string>(T.Generic)(4) + new Func<string, string>(T.Generic)("d"));
        Show("wide", () => new Func<int, (long, long, long, long, long, long, long)>(T.Wide)(1));
        Show("instance", () => new Func<string>(((IRules<T>)new T()).Instance).Method.DeclaringType.Name);
        unsafe { Show("pointer", () => ((delegate*<string, string>)&T.Optional)("e")); }
    }

    static void ByName(object target, string name) =>
        Show($"{target.GetType().Name}.{name}", () => ((Func<string>)Delegate.CreateDelegate(typeof(Func<string>), target, name))());

    static void ByName(Type type, string name) =>
        Show($"{type.Name}::{name}", () => ((Func<string>)Delegate.CreateDelegate(typeof(Func<string>), type, name))());

    static void Main()
    {
        Use<Loose>();
        Use<Strict>();
        MethodInfo instance = typeof(IRules<Loose>).GetMethod("Instance");
        Show("open default", () => instance.CreateDelegate<Func<IRules<Loose>, string>>()(new Loose()));
        Show("closed default", () => instance.CreateDelegate<Func<string>>(new Loose())());

        foreach (string name in new[] { "Title", "Hidden", "Make", "Kind", "Shadowed", "Reslotted", "Any", "ToString", "title", "Absent" })
            ByName(new Home(), name);
        ByName(typeof(Home), "Make");
        ByName(typeof(Home), "Secret");
        ByName(typeof(Home), "Title");
        ByName(new Crate(), "Name");
        ByName(typeof(Crate), "Static");
        ByName(new Point { X = 3 }, "Show");
        ByName(new Point(), "ToString");
        ByName(DayOfWeek.Monday, "ToString");
        ByName(new int[1], "ToString");
        ByName(new Loose(), "Instance");
        Show("overload of the base", () => Delegate.CreateDelegate(typeof(Func<string, string>), new Home(), "Pick").DynamicInvoke(""));
        Show("not relaxed", () => Delegate.CreateDelegate(typeof(Func<string, string>), new Home(), "Narrow").DynamicInvoke(""));
        Show("method", () => Delegate.CreateDelegate(typeof(Func<string>), new Home(), "Title").Method.DeclaringType);
        Show("override", () => typeof(Page).GetMethod("Kind").CreateDelegate<Func<string>>(new Home()).Method.DeclaringType);
        Show("open", () => typeof(Page).GetMethod("Kind").CreateDelegate<Func<Home, string>>()(new Home()));
        Show("open method", () => typeof(Page).GetMethod("Kind").CreateDelegate<Func<Home, string>>().Method.DeclaringType);
        Show("closed over null", () => typeof(Page).GetMethod("Kind").CreateDelegate<Func<string>>(null)());
        Show("wrong target", () => typeof(Page).GetMethod("Kind").CreateDelegate<Func<string>>("text")());
        Show("generic base", () => new Func<string>(new Crate().Name).Method.DeclaringType);
        Show("open struct as interface", () => typeof(object).GetMethod("ToString").CreateDelegate<Func<object, string>>()(5));
    }
}
