// Emitted code may use what its owner may, unless it asks for the checks to be skipped.
using System;
using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

[assembly: InternalsVisibleTo("Friend")]
[assembly: InternalsVisibleTo("Signed, PublicKey=00000000000000000400000000000000")]

public class Safe
{
    static int Private() => 1;
    internal static int Internal() => 2;
    protected static int Protected() => 3;
    public static int Public() => 4;
}

public class Heir : Safe { }

static class Program
{
    static void Try(string what, Func<Action<ILGenerator>, Func<int>> make)
    {
        Console.Write(what + ":");
        foreach (string name in new[] { "Private", "Internal", "Protected", "Public" })
        {
            var target = typeof(Safe).GetMethod(name, BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic);
            try { Console.Write(" " + make(il => { il.Emit(OpCodes.Call, target); il.Emit(OpCodes.Ret); })()); }
            catch (MethodAccessException) { Console.Write(" refused"); }
        }
        Console.WriteLine();
    }

    static void TryDynamic(string what, Func<DynamicMethod> define) => Try(what, write =>
    {
        var method = define();
        write(method.GetILGenerator());
        return method.CreateDelegate<Func<int>>();
    });

    static void TryAssembly(string name, string key = "", bool ignores = false) => Try($"assembly {name} {key} {ignores}", write =>
    {
        var identity = new AssemblyName(name);
        identity.SetPublicKey(Convert.FromHexString(key));
        var assembly = AssemblyBuilder.DefineDynamicAssembly(identity, AssemblyBuilderAccess.Run);
        var type = assembly.DefineDynamicModule(name).DefineType("User", TypeAttributes.Public);
        write(type.DefineMethod("Use", MethodAttributes.Public | MethodAttributes.Static, typeof(int), []).GetILGenerator());
        var use = type.CreateType().GetMethod("Use").CreateDelegate<Func<int>>();
        if (ignores)
            assembly.SetCustomAttribute(new(typeof(IgnoresAccessChecksToAttribute).GetConstructors()[0], [typeof(Safe).Assembly.GetName().Name]));
        return use;
    });

    static void Main()
    {
        TryDynamic("anonymous", () => new("", typeof(int), []));
        TryDynamic("anonymous, skipping", () => new("", typeof(int), [], true));
        TryDynamic("of the module", () => new("", typeof(int), [], typeof(Safe).Module));
        TryDynamic("of another module", () => new("", typeof(int), [], typeof(object).Module));
        TryDynamic("of another module, skipping", () => new("", typeof(int), [], typeof(object).Module, true));
        TryDynamic("of the class", () => new("", typeof(int), [], typeof(Safe)));
        TryDynamic("of a subclass", () => new("", typeof(int), [], typeof(Heir)));
        TryDynamic("of another class", () => new("", typeof(int), [], typeof(Uri)));
        TryDynamic("of another class, skipping", () => new("", typeof(int), [], typeof(Uri), true));
        TryAssembly("Stranger");
        TryAssembly("Stranger", ignores: true);
        TryAssembly("friend");
        TryAssembly("Friend", "00000000000000000400000000000000");
        TryAssembly("Signed");
        TryAssembly("Signed", "00000000000000000400000000000000");
        var call = Expression.Call(typeof(Safe).GetMethod("Private", BindingFlags.Static | BindingFlags.NonPublic));
        Console.WriteLine(Expression.Lambda<Func<int>>(call).Compile()());
    }
}

namespace System.Runtime.CompilerServices
{
    public class IgnoresAccessChecksToAttribute(string name) : Attribute { }
}
