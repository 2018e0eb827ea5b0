// Each answer is the same when it comes from the cache, which CoreLib's first look finds it in.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

unsafe class Program
{
    class Base { }
    class Derived : Base, ICloneable { public object Clone() => this; }

    static readonly Type[] Types =
    [
        typeof(object), typeof(Base), typeof(Derived), typeof(ICloneable), typeof(int), typeof(int?), typeof(uint), typeof(DayOfWeek),
        typeof(ValueType), typeof(IComparable), typeof(int[]), typeof(uint[]), typeof(Base[]), typeof(Derived[]), typeof(IList),
        typeof(IEnumerable<Base>), typeof(List<Derived>), typeof(List<>), typeof(int*), typeof(uint*), typeof(int).MakeByRefType(),
        typeof(List<>).GetGenericArguments()[0],
    ];

    static string Row(Type from) => string.Concat(Types.Select(to => to.IsAssignableFrom(from) ? 'x' : '.'));

    static object FirstLook(Type from, Type to)
    {
        Type handle = typeof(object).Assembly.GetType("System.Runtime.CompilerServices.TypeHandle");
        object Handle(Type type) => handle.GetConstructor([typeof(void*)]).Invoke([Pointer.Box((void*)type.TypeHandle.Value, typeof(void*))]);
        return handle.GetMethod("TryCanCastTo", BindingFlags.NonPublic | BindingFlags.Static).Invoke(null, [Handle(from), Handle(to)]);
    }

    static void Main()
    {
        // Casts of objects share the cache, and differ for a nullable type.
        Console.WriteLine(string.Join(' ', Types[..10].Select(type => type.IsInstanceOfType(1))));
        string[] rows = [.. Types.Select(Row)];
        foreach (var (row, type) in rows.Zip(Types)) Console.WriteLine($"{row} {type.Name}");
        Console.WriteLine(Enumerable.Range(0, 50).All(_ => Types.Select(Row).SequenceEqual(rows)));
        Console.WriteLine($"{FirstLook(typeof(Derived), typeof(ICloneable))} {FirstLook(typeof(Base), typeof(IList))}");
    }
}
