// Instantiations over reference types share code. Each line is something that such code must not decide for all of them.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

interface INamed { static abstract string Name { get; } static virtual string Kind => "plain"; }
class Animal : INamed { public static string Name => "animal"; public override string ToString() => GetType().Name; }
class Cat : Animal, INamed { static string INamed.Name => "cat"; static string INamed.Kind => "feline"; }
sealed class Stone : INamed { public static string Name => "stone"; public override string ToString() => "Stone"; }

interface ISource<out T> { string From(); }
interface ISink<T> { string Take(T item) => "default " + typeof(T).Name; }
class Base<T> : ISource<T> { string ISource<T>.From() => "base " + typeof(T).Name; }
class Both<T, U> : Base<T>, ISource<U> { string ISource<U>.From() => "derived " + typeof(U).Name; }
struct Sink<T> : ISink<T> { }
struct Pair<T, U> { public T First; public U Second; public string Show() => $"{typeof(T).Name}:{First} {typeof(U).Name}:{Second}"; }

static class Counter<T>
{
    public static int Count;
    [ThreadStatic] public static int OfThread;
    public static readonly string Label;
    static Counter() { Label = typeof(T).Name; Console.WriteLine("initializing " + Label); }
}

class Outer<T> { public virtual string Inner<U>() => typeof(T).Name + "." + typeof(U).Name; }
class Lower<T> : Outer<T[]> { public override string Inner<U>() => base.Inner<List<U>>() + "!"; }

static class Program
{
    static string Identity<T, U>() =>
        $"{typeof(T) == typeof(U)} {typeof(T) == typeof(object)} {typeof(T) == typeof(string)} {typeof(List<T>) == typeof(List<U>)}"
        + $" {typeof(T).IsValueType} {typeof(T).IsSealed} {typeof(T).IsInterface} {typeof(T).IsArray} {typeof(T).IsGenericType}"
        + $" {typeof(U).IsAssignableFrom(typeof(T))} {typeof(T).IsAssignableTo(typeof(IDisposable))} {Type.GetTypeCode(typeof(T))}";

    static string Casts<T, U>(T item) where T : class
    {
        var list = new List<T>();
        string exact = item.GetType() == typeof(T) ? "exact" : "derived";
        return $"{item is U} {item is string} {item is Animal} {list is IEnumerable<U>} {list is List<U>} {new T[0] is U[]} {exact}";
    }

    static string Store<T>(T[] array, T item)
    {
        try { array[0] = item; } catch (ArrayTypeMismatchException) { return "store refused"; }
        try { ref T element = ref array[0]; } catch (ArrayTypeMismatchException) { return "address refused"; }
        return "stored";
    }

    static string Unbox<T>(object boxed)
    {
        try { return ((Pair<T, int>)boxed).Show(); } catch (InvalidCastException) { return "not a pair of " + typeof(T).Name; }
    }

    static string Catch<T>(Exception thrown) where T : Exception
    {
        try
        {
            try { throw thrown; } catch (T) { return "caught as " + typeof(T).Name; }
        }
        catch (Exception other) when (other is not T) { return "passed " + typeof(T).Name; }
    }

    static string Count<T>() => $"{++Counter<T>.Count} {++Counter<T>.OfThread} {Counter<T>.Label}";
    static string Statics<T>() where T : INamed => T.Name + " " + T.Kind + " " + new Func<string>(Name<T>)();
    static string Name<T>() where T : INamed => T.Name;
    static string Sources<T, U>() { var both = new Both<T, U>(); return ((ISource<T>)both).From() + ", " + ((ISource<U>)both).From(); }
    static string Take<S, T>(S sink, T item) where S : ISink<T> => sink.Take(item);
    static string Make<T>() where T : new() => $"{new T()} {new T[1, 1].GetType().Name} {((object)new Pair<T, T[]>()).GetType()}";
    static string Compare<T>(T a, T b) => $"{EqualityComparer<T>.Default.Equals(a, b)} {EqualityComparer<T>.Default.GetType().Name}";
    static string Virtual<T>(Outer<T> outer) => outer.Inner<T>() + " " + outer.Inner<Pair<T, int>>();
    static Func<string> Closure<T>(T item) => () => typeof(T).Name + "=" + item;
    static IEnumerable<string> Iterate<T>() { yield return typeof(T).Name; yield return typeof(T[]).Name; }
    static async Task<string> Later<T>(T item) { await Task.Yield(); return typeof(T).Name + " " + item; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Frame<T>() => new System.Diagnostics.StackFrame(0).GetMethod() + " " + System.Reflection.MethodBase.GetCurrentMethod();

    // Long enough to leave shared code in mid-frame.
    static int Loop<T>(object[] items)
    {
        int found = 0;
        for (int i = 0; i < 100_000; i++) if (items[i % items.Length] is T) found++;
        return found;
    }

    static IEnumerable<string> Lines() =>
    [
        Identity<string, object>(), Identity<object, object>(), Identity<Cat, Animal>(), Identity<IDisposable, Cat[]>(),
        Identity<Cat[], Animal[]>(), Identity<List<Cat>, List<Cat>>(), Identity<DBNull, string>(),
        Casts<Animal, Cat>(new Cat()), Casts<Cat, Animal>(new Cat()), Casts<object, object>("text"), Casts<string, Stone>("text"),
        Store<Animal>(new Cat[1], new Animal()), Store<Animal>(new Cat[1], new Cat()), Store<object>(new object[1], ""), Store(new Stone[1], new Stone()),
        Unbox<string>(new Pair<string, int> { First = "a", Second = 1 }), Unbox<object>(new Pair<string, int>()),
        Catch<ArgumentException>(new ArgumentNullException()), Catch<FormatException>(new ArgumentNullException()),
        Statics<Animal>(), Statics<Cat>(), Statics<Stone>(),
        Sources<Cat, Stone>(), Sources<Cat, Cat>(), Sources<Animal, Cat>(), Sources<Cat, Animal>(),
        Take(new Sink<Cat>(), new Cat()), Take(new Sink<string>(), ""), Make<Cat>(), Make<Stone>(),
        Compare("a", new string('a', 1)), Compare<object>("a", "b"), Compare(new Version(1, 2), new Version(1, 2)), Compare(("a", 1), ("a", 1)),
        Virtual(new Outer<Cat>()), Virtual(new Lower<Stone>()), Closure("x")(), Closure(new Cat())(),
        string.Join(' ', Iterate<Cat>().Concat(Iterate<string>())), Later("y").Result, Later(new Stone()).Result, Frame<Cat>(), Frame<string>(),
    ];

    static void Main()
    {
        string[] first = [.. Lines()];
        foreach (string line in first) Console.WriteLine(line);
        Console.WriteLine(string.Join(", ", Count<Cat>(), Count<Stone>(), Count<Cat>(), Count<Pair<Cat, int>>(), Count<Pair<Stone, int>>()));
        object[] items = [new Cat(), new Animal(), "text", new Cat(), new Stone()];
        Console.WriteLine($"{Loop<Cat>(items)} {Loop<Animal>(items)} {Loop<string>(items)} {Loop<INamed[]>(items)}");
        // Hot instantiations get code of their own.
        Console.WriteLine(Enumerable.Range(0, 500).All(_ => Lines().SequenceEqual(first)));
    }
}
