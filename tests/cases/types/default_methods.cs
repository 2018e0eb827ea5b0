// Which body an interface call reaches, and what the interface map says of it.
using System;
using System.Linq;
using System.Reflection;

public interface IJob { string Run() => "IJob"; }
public interface ILeft : IJob { string IJob.Run() => "ILeft"; }
public interface IRight : IJob { string IJob.Run() => "IRight"; }
public interface IBoth : ILeft, IRight { string IJob.Run() => "IBoth"; }
public interface IAgain : ILeft { abstract string IJob.Run(); }
public interface IRestored : IAgain { string IJob.Run() => "IRestored"; }

class Plain : IJob { }
class Left : Plain, ILeft { }
class Diamond : IBoth { }
class Own : IAgain { public string Run() => "Own"; }
class Restored : IRestored { }
class BelowConcrete : Plain { public virtual string Run() => "BelowConcrete"; }
class NamedAgain : Plain, IJob { public virtual string Run() => "NamedAgain"; }
abstract class Open : IJob { }
abstract class StillOpen : Open { }
class Late : StillOpen { public virtual string Run() => "Late"; }
class Later : Late { public new virtual string Run() => "Later"; }
abstract class Early : Open { public virtual string Run() => "Early"; }
class AfterEarly : Early { public new virtual string Run() => "AfterEarly"; }
class Closed : Open { }
class TooLate : Closed { public virtual string Run() => "TooLate"; }
class Guarded : Open { protected virtual string Run() => "Guarded"; }
class Unaware { public virtual string Run() => "Unaware"; }
class Adopts : Unaware, ILeft { }
abstract class Explicit : IJob { string IJob.Run() => "Explicit"; }
class BelowExplicit : Explicit, ILeft { }
struct Value : ILeft { }

interface ISource<out T> { string Name() => "default of " + typeof(T).Name; string Generic<U>() => typeof(T).Name + typeof(U).Name; }
interface IUriSource : ISource<Uri> { string ISource<Uri>.Name() => "IUriSource"; }
class Strings : ISource<string> { }
class Two : ISource<string>, IUriSource { }
class ExactDefault : ISource<string>, ISource<object> { string ISource<string>.Name() => "explicit of String"; }
abstract class OpenSource<T> : ISource<T> { }
class LateSource : OpenSource<string> { public virtual string Name() => "LateSource"; public virtual string Generic<U>() => "late " + typeof(U).Name; }

interface IMixed
{
    static int Count;
    static virtual int Zero() => 0;
    static abstract int One();
    sealed int Fixed() => Helper();
    private int Helper() => 2;
    protected int Guarded() => 3;
    int Three();
}
class Mixed : IMixed { public static int One() => 1; public int Three() => 3; }

public class Recorder : DispatchProxy
{
    protected override object Invoke(MethodInfo method, object[] arguments) => "proxied " + method.Name;
}

static class Program
{
    static string Map(Type type, Type face)
    {
        InterfaceMapping map = type.GetInterfaceMap(face);
        return string.Join(", ", map.InterfaceMethods.Zip(map.TargetMethods, (from, to) =>
            $"{from?.Name} -> {to?.DeclaringType.Name}:{to?.Name}:{to?.ReflectedType.Name}").Order(StringComparer.Ordinal));
    }

    static string Constrained<T>(T job) where T : IJob => job.Run();

    static void Main()
    {
        IJob[] jobs = [new Plain(), new Left(), new Diamond(), new Own(), new Restored(), new BelowConcrete(), new NamedAgain(), new Late(),
            new Later(), new AfterEarly(), new Closed(), new TooLate(), new Guarded(), new Adopts(), new BelowExplicit(), new Value()];
        foreach (IJob job in jobs)
        {
            object reflected = typeof(IJob).GetMethod("Run").Invoke(job, null);
            Console.WriteLine($"{job}: {job.Run()} {reflected} {new Func<string>(job.Run)()} {Map(job.GetType(), typeof(IJob))}");
        }
        Console.WriteLine(Constrained(new Value()));
        Console.WriteLine(Map(typeof(Open), typeof(IJob)));
        Console.WriteLine(Map(typeof(Left), typeof(ILeft)));
        Console.WriteLine(Map(typeof(Own), typeof(IAgain)));
        Console.WriteLine(Map(typeof(Restored), typeof(IAgain)));
        Console.WriteLine(Map(typeof(Mixed), typeof(IMixed)));
        foreach (var source in new ISource<object>[] { new Strings(), new Two(), new ExactDefault(), new LateSource() })
            Console.WriteLine($"{source}: {source.Name()} {source.Generic<int>()} {Map(source.GetType(), typeof(ISource<string>))}");
        Console.WriteLine(Map(typeof(Strings), typeof(ISource<object>)));
        Console.WriteLine(DispatchProxy.Create<IAgain, Recorder>().Run());
        Console.WriteLine(DispatchProxy.Create<IBoth, Recorder>().Run());
        const BindingFlags All = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static;
        foreach (Type type in new[] { typeof(IAgain), typeof(IMixed) })
            Console.WriteLine(string.Join(" ", type.GetMethods(All).Select(method => method.Name).Order(StringComparer.Ordinal)));
    }
}
