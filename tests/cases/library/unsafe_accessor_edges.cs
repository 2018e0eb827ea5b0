// UnsafeAccessor methods that name their types, are generic, or are declared wrongly.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.UnsafeAccessorKind;

class Vault
{
    class Key { public override string ToString() => "key"; }
    class Box<T> { T item; static int made; Box(T item) { this.item = item; made++; } }
    static void Renew(ref Key key) => key ??= new Key();
    static int Count(List<Key> keys) => keys.Count;
    protected virtual string Who() => "vault";
    static string Named<T>() where T : struct => typeof(T).Name;
    struct Secret { }
}
class Annex : Vault { protected override string Who() => "annex"; }
class Pair<T> { string Pick(T x) => "generic"; string Pick(int x) => "int"; }
static class Access<T>
{
    [UnsafeAccessor(Constructor)] [return: UnsafeAccessorType("Vault+Box`1[[!0]]")] public static extern object New(T item);
    [UnsafeAccessor(Field)] public static extern ref T item([UnsafeAccessorType("Vault+Box`1[[!0]]")] object box);
    [UnsafeAccessor(StaticField)] public static extern ref int made([UnsafeAccessorType("Vault+Box`1[[!0]]")] object box);
    [UnsafeAccessor(Method, Name = "Pick")] public static extern string Generic(Pair<T> pair, T x);
    [UnsafeAccessor(Method, Name = "Pick")] public static extern string Int(Pair<T> pair, int x);
}

class Program
{
    [UnsafeAccessor(StaticMethod)] static extern void Renew(Vault _, [UnsafeAccessorType("Vault+Key&")] ref object key);
    [UnsafeAccessor(StaticMethod)] static extern int Count(Vault _, [UnsafeAccessorType("System.Collections.Generic.List`1[[Vault+Key]]")] object keys);
    [UnsafeAccessor(Method)] static extern string Who(Vault vault);
    [UnsafeAccessor(Method, Name = "Who")] static extern string Inherited(Pair<int> pair);
    [UnsafeAccessor(StaticMethod)] static extern string Named<T>(Vault _);
    [UnsafeAccessor(Field)] static extern int NotByRef(Vault vault);
    [UnsafeAccessor(Method)] static extern void ByValue(Guid guid);
    [UnsafeAccessor(Constructor, Name = "x")] static extern Vault NamedConstructor();
    [UnsafeAccessor(Method)] static extern void Struct([UnsafeAccessorType("Vault+Secret")] object secret);
    [UnsafeAccessor(Method)] static extern void Absent([UnsafeAccessorType("Vault+Absent")] object absent);
    static void Show(string what, Func<object> f) { try { Console.WriteLine($"{what}: {f()}"); } catch (Exception e) { Console.WriteLine($"{what}: {e.GetType().Name}"); } }

    static void Main()
    {
        Show("generic", () => $"{Access<long>.item(Access<long>.New(4))} {Access<string>.item(Access<string>.New("s"))} {Access<long>.made(null)}");
        Show("by position", () => $"{Access<int>.Generic(new(), 1)} {Access<int>.Int(new(), 1)}");
        Show("byref", () => { object key = null; Renew(null, ref key); return key; });
        Show("wrong byref", () => { object key = "s"; Renew(null, ref key); return key; });
        Show("wrong object", () => Count(null, "s"));
        Show("virtual", () => Who(new Annex()));
        Show("missing", () => Inherited(new()));
        Show("constraint", () => Named<string>(null));
        Show("not byref", () => NotByRef(null));
        Show("struct by value", () => { ByValue(default); return 0; });
        Show("named constructor", () => NamedConstructor());
        Show("named struct", () => { Struct(null); return 0; });
        Show("absent type", () => { Absent(null); return 0; });
    }
}
