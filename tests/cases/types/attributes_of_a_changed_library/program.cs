using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

class Subject
{
    [Throws] public int Constructor;
    [SetterThrows(Value = 1)] public int Setter;
    [Removed] public int RemovedClass;
    [Absent] public int RemovedAssembly;
    [Hidden] public int Hidden;
    [HiddenConstructor] public int HiddenConstructor;
    [OtherConstructor(1)] public int OtherConstructor;
    [LostProperty(Value = 1)] public int LostProperty;
    [LostField(Value = 1)] public int LostField;
    [LostSetter(Value = 1)] public int LostSetter;
    [Retyped(Value = 1)] public int Retyped;
    [Abstract] public int Abstract;
    [Any(Gone.A)] public int RemovedEnum;
    [Any(typeof(Gone))] public int RemovedType;
    [Any(typeof(Absent))] public int TypeOfRemovedAssembly;
    [Any(Outer<string>.Inner.Far)] public int EnumInGeneric;
    [Any(new[] { DayOfWeek.Friday })] public int Enums;
    [Any(new object[] { 1, 'c', null, typeof(List<>), new[] { 1.5 }, DayOfWeek.Monday })] public int Mixed;
    [Any(new[] { typeof(Dictionary<Subject, int[,]>), typeof(int*), typeof(void), null })] public int Types;
    [Any((int[])null)] public int NullArray;
    [Typed<DayOfWeek>(DayOfWeek.Monday, Named = DayOfWeek.Friday)] public int GenericOverEnum;
    [Typed<string>("a", Named = "b")] public int GenericOverString;
    [Typed<int[]>([1], Named = null)] public int GenericOverArray;
    [Typed<object>(1, Named = "b")] public int GenericOverObject;
}

static class Program
{
    static string Try(Func<object> get)
    {
        try { return get().ToString(); }
        catch (Exception e) { return $"{e.GetType().Name}({e.InnerException?.GetType().Name})"; }
    }

    static void Main()
    {
        foreach (FieldInfo field in typeof(Subject).GetFields())
        {
            Console.WriteLine($"{field.Name}: {Try(() => string.Concat(field.GetCustomAttributes(false)))}");
            Console.WriteLine($"    {Try(() => field.IsDefined(typeof(ObsoleteAttribute)))} {Try(() => string.Concat(field.CustomAttributes))}");
        }
    }
}
