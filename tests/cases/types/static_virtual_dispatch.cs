// Static virtual members through base classes, variance and default bodies; and narrower results in overrides.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

interface INamed { static virtual string Name() => "INamed"; static virtual string Of<T>() => "INamed " + typeof(T).Name; }
interface IFancy : INamed { static string INamed.Name() => "IFancy"; static string INamed.Of<T>() => "IFancy " + typeof(T).Name; }
interface IAgain : IFancy { static abstract string INamed.Name(); }
class Plain : INamed { }
class Hiding : Plain { public static string Name() => "Hiding"; }
class Renaming : Plain, INamed { public static string Name() => "Renaming"; }
class BelowRenaming : Renaming, IFancy { }
class Fancy : Plain, IFancy { }
class Again : IAgain { public static string Name() => "Again"; }
class Generic<T> : INamed { public static string Name() => "Generic " + typeof(T).Name; public static string Of<U>() => typeof(T).Name + typeof(U).Name; }
class BelowGeneric : Generic<Uri> { }
class Lender { public static string Name() => "Lender"; }
class Borrower : Lender, INamed { }

interface IMakes<out T> { static virtual string Make() => "default " + typeof(T).Name; }
class MakesString : IMakes<string> { public static string Make() => "MakesString"; }
class MakesUri : IMakes<Uri> { }
class MakesBoth : MakesString, IMakes<Uri> { static string IMakes<Uri>.Make() => "MakesBoth"; }
class ExactAbove : IMakes<object> { public static string Make() => "ExactAbove"; }
class VariantBelow : ExactAbove, IMakes<string> { static string IMakes<string>.Make() => "VariantBelow"; }
class ExactDefault : IMakes<object>, IMakes<string> { static string IMakes<string>.Make() => "ExactDefault"; }

interface ICounter { int Next(); }
ref struct Counter : ICounter { int count; public int Next() => ++count; }
interface IBumps { int Count { get; set; } void Bump() => Count++; }
struct Bumper : IBumps { public int Count { get; set; } }

class Animal { public virtual Animal Mate() => new(); public virtual IEnumerable<object> Kin<T>() where T : class => [""]; public virtual object Tag => 1; }
class Dog : Animal { public override Dog Mate() => new(); public override T[] Kin<T>() => []; public override string Tag => "dog"; }
class Puppy : Dog { public override Puppy Mate() => new(); }
class Stray : Dog { public new virtual Stray Mate() => new(); }
class Pack<T> : Animal where T : Animal, new() { public override T Mate() => new(); }
record Shape(int Sides);
record Square() : Shape(4);

static class Program
{
    static string Name<T>() where T : INamed => T.Name() + ", " + T.Of<int>();
    static string Make<T>() where T : IMakes<object> => T.Make();
    static int Twice<T>(T counter) where T : ICounter, allows ref struct => counter.Next() + counter.Next();
    static int Bump<T>(T bumper) where T : IBumps { bumper.Bump(); return bumper.Count; }

    static void Each(string method, params Type[] types)
    {
        foreach (Type type in types)
        {
            var generic = typeof(Program).GetMethod(method, BindingFlags.Static | BindingFlags.NonPublic);
            try { Console.WriteLine($"{type}: {generic.MakeGenericMethod(type).Invoke(null, null)}"); }
            catch (Exception e) { Console.WriteLine($"{type}: {e.GetType().Name} {e.InnerException?.GetType().Name}"); }
        }
    }

    static void Main()
    {
        Each("Name", typeof(Plain), typeof(Hiding), typeof(Renaming), typeof(BelowRenaming), typeof(Fancy), typeof(Again), typeof(Generic<string>),
            typeof(BelowGeneric), typeof(Borrower), typeof(INamed), typeof(IFancy), typeof(IAgain));
        Each("Make", typeof(MakesString), typeof(MakesUri), typeof(MakesBoth), typeof(VariantBelow), typeof(ExactDefault), typeof(IMakes<string>));
        Console.WriteLine($"{Twice(new Counter())} {Bump(new Bumper())} {Bump<IBumps>(new Bumper())}");
        foreach (Animal animal in new Animal[] { new Dog(), new Puppy(), new Stray(), new Pack<Puppy>() })
        {
            Func<Animal> mate = animal.Mate;
            var declared = animal.GetType().GetMethods().Where(method => method.Name == "Mate").Select(method => method.DeclaringType.Name + ":" + method.GetBaseDefinition().DeclaringType.Name);
            Console.WriteLine($"{animal.Mate()} {mate()} {mate.Method.DeclaringType} {animal.Kin<Uri>().Count()} {animal.Tag} {string.Join(" ", declared)}");
        }
        Console.WriteLine((Shape)new Square() with { Sides = 5 });
    }
}
