// Eight threads allocate, throw, emit code and cycle domains for a number of seconds, checking every result.
// Memory is printed to standard error ten times.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;

public interface IWork { long Run(int seed); }

public class Plugin : MarshalByRefObject, IWork
{
    static readonly List<Plugin> calls = new();
    static Timer timer;

    public long Run(int seed)
    {
        calls.Add(this);
        return calls.Count * Task.Run(() => Work.Allocate(seed) + Work.Throw(seed) + Work.Emit(seed)).Result;
    }

    public void Linger()
    {
        timer = new Timer(_ => Work.Throw(1), null, 0, 1);
        new Thread(() => { while (true) Work.Allocate(1); }).Start();
    }
}

// Each method returns its seed.
public static class Work
{
    record Node(Node Left, Node Right, byte[] Data);

    static Node Build(int depth) => depth == 0 ? null : new(Build(depth - 1), Build(depth - 1), new byte[depth * 8]);

    static int Count(Node node) => node == null ? 0 : 1 + Count(node.Left) + Count(node.Right);

    public static long Allocate(int seed)
    {
        var table = Enumerable.Range(0, 200).ToDictionary(i => "key " + i, i => new long[seed % 50 + 1]);
        Node tree = Build(10);
        table["key 7"][0] = seed;
        return Count(tree) - 1023 + table.Values.Sum(values => values[0]) + new byte[100_000].AsSpan()[seed % 100_000];
    }

    static void Descend(int depth, int seed, ref int unwound)
    {
        try { if (depth == 0) throw new ArgumentException(seed.ToString()); Descend(depth - 1, seed, ref unwound); }
        finally { unwound++; }
    }

    public static long Throw(int seed)
    {
        int unwound = 0;
        try { Descend(9, seed, ref unwound); }
        catch (ArgumentException error) when (unwound == 0) { return long.Parse(error.Message) + unwound - 10; }
        return -1;
    }

    public static long Emit(int seed)
    {
        ParameterExpression x = Expression.Parameter(typeof(int));
        var add = Expression.Lambda<Func<int, int>>(Expression.Add(x, Expression.Constant(seed)), x).Compile();
        int sum = 0;
        for (int i = 0; i < (seed % 8 == 0 ? 1000 : 1); i++) sum = add(i) - i;

        var assembly = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("built" + seed), AssemblyBuilderAccess.RunAndCollect);
        TypeBuilder type = assembly.DefineDynamicModule("built").DefineType("Built", TypeAttributes.Public);
        ILGenerator il = type.DefineMethod("ToString", MethodAttributes.Public | MethodAttributes.Virtual, typeof(string), null).GetILGenerator();
        il.Emit(OpCodes.Ldstr, sum.ToString());
        il.Emit(OpCodes.Ret);
        return long.Parse(Activator.CreateInstance(type.CreateType()).ToString());
    }

    public static long Domain(int seed)
    {
        AppDomain domain = AppDomain.CreateDomain("soak " + seed);
        var plugin = (Plugin)domain.CreateInstanceAndUnwrap(typeof(Plugin).Assembly.FullName, nameof(Plugin));
        if (seed % 2 == 0) plugin.Linger();
        long result = plugin.Run(seed) / 3;
        AppDomain.Unload(domain);
        return result;
    }

    public static long Context(int seed)
    {
        var context = new AssemblyLoadContext("soak", true);
        Type work = context.LoadFromAssemblyPath(typeof(Work).Assembly.Location).GetType(nameof(Work));
        long result = (long)work.GetMethod(seed % 2 == 0 ? nameof(Allocate) : nameof(Throw)).Invoke(null, [seed]);
        context.Unload();
        return result;
    }
}

static class Program
{
    static long rounds, wrong;

    static void Main(string[] args)
    {
        var length = TimeSpan.FromSeconds(args.Length > 0 ? int.Parse(args[0]) : 600);
        var clock = Stopwatch.StartNew();
        Func<int, long>[] kinds = [Work.Allocate, Work.Throw, Work.Emit, Work.Domain, Work.Context];
        Thread[] threads = [.. Enumerable.Range(0, 8).Select(number => new Thread(() =>
        {
            var random = new Random(number);
            do
            {
                foreach (var kind in kinds.OrderBy(_ => random.Next()))
                {
                    int seed = random.Next(1 << 28);
                    if (kind(seed) != seed) Interlocked.Increment(ref wrong);
                }
                Interlocked.Increment(ref rounds);
            } while (clock.Elapsed < length);
        }))];
        foreach (Thread thread in threads) thread.Start();
        for (int i = 0; i < 10; i++)
        {
            Thread.Sleep(length / 10);
            string resident = File.ReadLines("/proc/self/status").First(line => line.StartsWith("VmRSS")).Split()[^2];
            Console.Error.WriteLine($"{clock.Elapsed.TotalSeconds:F0} s: {rounds} rounds, {resident} KB resident");
        }
        foreach (Thread thread in threads) thread.Join();
        Console.WriteLine($"wrong results: {wrong}");
    }
}
