// What stack traces and frames say.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Threading.Tasks;

Show("hidden", () => Trace(Frames.Hidden));
Show("generic", () => Trace(Frames<int>.Throw<long>));
Show("async", () => Trace(() => Frames.Later().GetAwaiter().GetResult()).Split('\n')[0]);
Show("remote", () => Trace(() => throw ExceptionDispatchInfo.SetRemoteStackTrace(new Exception(), "elsewhere")).Split('\n')[0]);
Show("delegate info", () => Info(DiagnosticMethodInfo.Create(Frames<int>.Throw<long>)));
Show("frame info", () => Info(DiagnosticMethodInfo.Create(Frames.Here())));
Show("frame method", () => Frames<int>.Here<long>().GetMethod() is var m ? $"{m.DeclaringType} {m}" : null);
Show("frame facts", () => Frames.Here() is var f ? $"{f.HasMethod()} {f.HasILOffset()} {f.HasNativeImage()} {f.HasSource()} {f.GetNativeOffset() > 0}" : null);
Show("past the end", () => new StackFrame(1000) is var f ? $"{f.GetNativeOffset()} {f.GetILOffset()} {f.ToString().Trim()}" : null);
Show("target site", () => { try { Frames<int>.Throw<long>(); return null; } catch (Exception e) { return $"{e.TargetSite.DeclaringType} {e.TargetSite}"; } });
Show("two sites", () => { var (a, b) = (new StackFrame(), new StackFrame()); return a.GetNativeOffset() != b.GetNativeOffset(); });
Show("dynamic", () =>
{
    var method = new DynamicMethod("Made", null, null);
    method.GetILGenerator().ThrowException(typeof(FormatException));
    return Trace(method.CreateDelegate<Action>());
});

static void Show(string name, Func<object> probe)
{
    try { Console.WriteLine($"{name}: {probe() ?? "null"}"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.GetType().Name}"); }
}

static string Info(DiagnosticMethodInfo info) => $"{info.Name} {info.DeclaringTypeName}";

static string Trace(Action action)
{
    try { action(); return null; }
    catch (Exception e) { return string.Join("\n", e.StackTrace.Split('\n').SkipLast(1)); }
}

static class Frames
{
    [StackTraceHidden, MethodImpl(MethodImplOptions.NoInlining)] public static void Hidden() { Frames<int>.Throw<long>(); GC.KeepAlive(null); }
    [MethodImpl(MethodImplOptions.NoInlining)] public static StackFrame Here() => new(0);
    public static async Task Later() { await Task.Yield(); throw new FormatException(); }
}

static class Frames<T>
{
    [MethodImpl(MethodImplOptions.NoInlining)] public static void Throw<U>() => throw new FormatException();
    [MethodImpl(MethodImplOptions.NoInlining)] public static StackFrame Here<U>() => new(0);
}

