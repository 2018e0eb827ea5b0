// Delegates whose target is a value, an array or null, or whose method is generic, abstract or of an interface.
// Unlike .NET 11: its `Method` is the interface's method, not the implementation.
using System;
using System.Collections.Generic;
using System.Reflection;

interface IShape { string Name() => "shape"; int Sides(); string Tag<T>() => typeof(T).Name; static string Kind() => "static"; }
struct Square : IShape { public int Size; public int Sides() => 4 + Size++; public static int Twice(int value) => 2 * value; }
abstract class Animal { public abstract string Speak(); public virtual string Eat<T>() => "animal"; public string Walk<T>() => typeof(T).Name; }
class Dog : Animal { public override string Speak() => "woof"; public override string Eat<T>() => "dog " + typeof(T).Name; }
class Puppy : Dog { public Func<string> Parent() => base.Speak; public override string Speak() => "yip"; }
delegate int OfSquare(ref Square square);
delegate bool OfNullable(ref int? value);
delegate void TakesOut(out int value);
static class Extensions
{
    public static string Describe(this object value) => value?.ToString() ?? "nothing";
    public static string Count<T>(this IEnumerable<T> values) => typeof(T).Name;
    public static void Set(ref int value) => value = 7;
    public static int Number(DayOfWeek day) => (int)day;
    public static unsafe int Read(int* value) => *value;
}

static class Program
{
    static void Show(string what, Func<object> get)
    {
        try { Console.WriteLine($"{what}: {get()}"); }
        catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}"); }
    }

    static MethodInfo Of<T>(string name) => typeof(T).GetMethod(name);
    static MethodInfo Extension(string name) => typeof(Extensions).GetMethod(name);
    static Func<string> Constrained<T>(T shape) where T : IShape => shape.Name;

    static void Main()
    {
        Show("default method of a struct", () => Constrained(new Square())());
        Show("one box", () => { Func<int> sides = new Square().Sides; return sides() + sides(); });
        Show("open over a struct", () => { var square = new Square(); Of<Square>("Sides").CreateDelegate<OfSquare>()(ref square); return square.Size; });
        Show("open over a struct by value", () => Of<Square>("Sides").CreateDelegate<Func<Square, int>>());
        Show("open over a box", () => Of<Square>("Sides").CreateDelegate<Func<object, int>>());
        Show("open interface method", () => Of<IShape>("Sides").CreateDelegate<Func<IShape, int>>()(new Square()));
        Show("open interface method over a struct", () => Of<IShape>("Sides").CreateDelegate<Func<Square, int>>());
        Show("open, given null", () => Of<IShape>("Name").CreateDelegate<Func<IShape, string>>()(null));
        Show("closed interface method", () => Of<IShape>("Sides").CreateDelegate<Func<int>>(new Square()).Method.DeclaringType);
        Show("generic default method", () => new Func<string>(((IShape)new Square()).Tag<int>).Method);
        Show("static of an interface", () => ((Func<string>)Delegate.CreateDelegate(typeof(Func<string>), typeof(IShape), "Kind"))());
        Show("nullable", () => { int? value = 1; return Of<int?>("get_HasValue").CreateDelegate<OfNullable>()(ref value); });
        Show("closed over a nullable", () => Of<int?>("get_Value").CreateDelegate<Func<int>>(5)());
        Show("abstract", () => Of<Animal>("Speak").CreateDelegate<Func<string>>(new Puppy())());
        Show("base", () => new Puppy().Parent()() + " " + new Puppy().Parent().Method.DeclaringType);
        Show("generic virtual", () => Of<Animal>("Eat").MakeGenericMethod(typeof(int)).CreateDelegate<Func<string>>(new Puppy())());
        Show("its method", () => new Func<string>(((Animal)new Puppy()).Eat<int>).Method.DeclaringType);
        Show("open generic", () => Of<Animal>("Walk").MakeGenericMethod(typeof(Uri)).CreateDelegate<Func<Dog, string>>()(new Dog()));
        Show("not instantiated", () => Of<Animal>("Walk").CreateDelegate<Func<string>>(new Dog()));
        Show("extension over null", () => new Func<string>(((object)null).Describe)());
        Show("extension over a value", () => Extension("Describe").CreateDelegate<Func<string>>(5)());
        Show("extension over an array", () => new Func<string>(new[] { "" }.Count<object>)());
        Show("static over a value", () => Of<Square>("Twice").CreateDelegate<Func<int>>(5)());
        Show("out for ref", () => { Extension("Set").CreateDelegate<TakesOut>()(out int value); return value; });
        Show("number for enum", () => Extension("Number").CreateDelegate<Func<int, DayOfWeek>>()(2));
        Show("unsigned for signed", () => Of<Square>("Twice").CreateDelegate<Func<uint, int>>()(2));
        Show("boxing the result", () => Of<Square>("Twice").CreateDelegate<Func<int, object>>()(2));
        Show("number for pointer", () => Extension("Read").CreateDelegate<Func<nint, int>>());
        Show("array's interface", () => new Func<int, bool>(((ICollection<int>)new[] { 3 }).Contains)(3));
        Show("array's own", () => typeof(int[,]).GetMethod("Get").CreateDelegate<Func<int, int, int>>(new[,] { { 9 } })(0, 0));
        Show("enum", () => new Func<string>(DayOfWeek.Friday.ToString).Method.DeclaringType);
        Show("equal", () => { Animal dog = new Dog(); return Of<Animal>("Speak").CreateDelegate<Func<string>>(dog) == dog.Speak; });
        Show("of a delegate", () => { Func<string> inner = new Dog().Speak; return Delegate.CreateDelegate(typeof(Func<object>), inner, Of<Func<string>>("Invoke")).DynamicInvoke(); });
        Show("variant, combined", () => { Func<object> wide = (Func<string>)new Dog().Speak; return (wide + (() => 1))(); });
    }
}
