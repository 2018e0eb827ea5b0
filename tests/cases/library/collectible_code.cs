// What keeps collectible code alive, and that it is freed, and its memory used again, when nothing does.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

public interface IMark { }

public class Plugin : IMark
{
    static readonly List<Plugin> all = new() { new Plugin() };
    [ThreadStatic] static Plugin mine;

    public static int Count() => all.Count + ("text" is IMark ? 0 : 1) + (mine ??= new Plugin()).GetType().Name.Length;
    public static void Fail() => throw new InvalidOperationException("from the plugin");
    public static int CallBack(Action action) { action(); return Count(); }
}

static class Program
{
    static void Collect() { for (int i = 0; i < 4; i++) { GC.Collect(); GC.WaitForPendingFinalizers(); } }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static (WeakReference, T) Keep<T>(Func<Type, T> take)
    {
        var context = new AssemblyLoadContext("plugin", true);
        Type plugin = context.LoadFromAssemblyPath(typeof(Program).Assembly.Location).GetType("Plugin");
        plugin.GetMethod("Count").Invoke(null, null);
        context.Unload();
        return (new WeakReference(plugin), take(plugin));
    }

    static void Check<T>(string label, Func<Type, T> take, Func<T, object> use)
    {
        var kept = Enumerable.Range(0, 8).Select(_ => Keep(take)).ToArray();
        var dropped = Enumerable.Range(0, 20).Select(_ => Keep(take).Item1).ToArray();
        Collect();
        Console.WriteLine($"{label}: kept {kept.All(it => it.Item1.IsAlive)}, freed {dropped.Count(it => it.IsAlive) < 5}, " +
                          string.Join(",", kept.Select(it => use(it.Item2)).Distinct()));
    }

    static Exception Thrown(Type plugin)
    {
        try { plugin.GetMethod("Fail").CreateDelegate<Action>()(); return null; }
        catch (Exception error) { return error; }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static (WeakReference, Func<string>) Emit(int number)
    {
        var method = new DynamicMethod("Text", typeof(string), null);
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldstr, "text " + number);
        il.Emit(OpCodes.Ret);
        var call = method.CreateDelegate<Func<string>>();
        call();
        return (new WeakReference(method, true), call);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static WeakReference Build()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("built"), AssemblyBuilderAccess.RunAndCollect);
        Type type = assembly.DefineDynamicModule("built").DefineType("Built", TypeAttributes.Public).CreateType();
        Activator.CreateInstance(typeof(List<>).MakeGenericType(type));
        return new WeakReference(type);
    }

    static void Main()
    {
        Check("instance", Activator.CreateInstance, it => it.ToString());
        Check("array", type => Array.CreateInstance(type, 1), it => it.ToString());
        Check("instantiation", type => Activator.CreateInstance(typeof(List<>).MakeGenericType(type)), it => it.ToString());
        Check("method", type => type.GetMethod("Count"), it => it.Invoke(null, null));
        Check("field", type => type.GetField("all", BindingFlags.NonPublic | BindingFlags.Static).FieldHandle,
              it => FieldInfo.GetFieldFromHandle(it).GetValue(null).ToString());
        Check("assembly", type => type.Assembly, it => it.GetType("Plugin").Name);
        Check("delegate", type => type.GetMethod("Count").CreateDelegate<Func<int>>(), it => it());
        Check("stack trace", Thrown, it => it.TargetSite.Name);
        Console.WriteLine("frame: " + Keep(type => type.GetMethod("CallBack").CreateDelegate<Func<Action, int>>()).Item2(Collect));

        var emitted = Enumerable.Range(0, 500).Select(Emit).Select((it, i) => i % 2 == 0 ? it : (it.Item1, null)).ToArray();
        Collect();
        Enumerable.Range(500, 500).Select(Emit).ToArray();
        Console.WriteLine($"dynamic methods: freed {emitted.Count(it => !it.Item1.IsAlive) is > 240 and <= 250}, " +
                          $"the rest run {emitted.Select((it, i) => it.Item2 == null || it.Item2() == "text " + i).All(ok => ok)}");
        var built = Enumerable.Range(0, 20).Select(_ => Build()).ToArray();
        Collect();
        Console.WriteLine($"built assemblies: freed {built.Count(it => it.IsAlive) < 5}");
    }
}
