// Marshal.GetExceptionPointers is not null from a throw to the end of its handler, however exceptions nest or replace each other.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

static class Program
{
    static string log;

    static bool Note(string place)
    {
        log += $" {place}={(Marshal.GetExceptionPointers() != 0 ? 1 : 0)}";
        return true;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Throw() => throw new FormatException();

    static void Swallow()
    {
        try { Throw(); } catch (FormatException) { }
    }

    static void Plain()
    {
        try { try { Throw(); } finally { Note("inner"); } }
        catch (Exception) when (Note("filter")) { Note("catch"); }
        finally { Note("outer"); }
    }

    static void SameBlockBothWays()
    {
        for (int turn = 0; turn < 3; turn++)
        {
            try { try { if (turn == 1) Throw(); } finally { Note("finally"); } }
            catch { }
        }
    }

    static void CaughtInsideHandlers()
    {
        try
        {
            try { Throw(); }
            finally { Swallow(); Note("callee"); try { Throw(); } catch { } Note("own"); }
        }
        catch { Swallow(); Note("callee"); try { Throw(); } catch { } Note("own"); }
    }

    static void ReplacedInFinally()
    {
        try { try { Throw(); } finally { Throw(); } }
        catch { Note("catch"); }
    }

    static void Rethrown()
    {
        try { try { Throw(); } catch { throw; } finally { Note("finally"); } }
        catch { Note("catch"); }
    }

    static void ReplacedInCallee()
    {
        static void Wrap() { try { Throw(); } catch (Exception e) { throw new AggregateException(e); } }
        try { Wrap(); } catch { Note("catch"); }
    }

    static void LeavesTwoHandlers()
    {
        try { Throw(); }
        catch
        {
            try { Throw(); }
            catch { return; }
            finally { Note("between"); }
        }
        finally { Note("outer"); }
    }

    static void FilterThrows()
    {
        static bool Fail() { Throw(); return true; }
        try { Throw(); } catch when (Fail()) { } catch when (Note("next")) { }
    }

    static void Reflected()
    {
        foreach (var flags in new[] { BindingFlags.Default, BindingFlags.DoNotWrapExceptions })
        {
            try { new Action(Throw).Method.Invoke(null, flags, null, null, null); } catch { Note("catch"); }
            Note("after");
        }
    }

    static class Faulty { public static int Value; static Faulty() => Throw(); }

    static void Initializer()
    {
        try { Faulty.Value++; } catch (TypeInitializationException) { Note("catch"); }
    }

    static void Faulted()
    {
        try { _ = ((string)null).Length; } catch (NullReferenceException) { Note("catch"); }
    }

    static void LongHandler()
    {
        try { Throw(); }
        catch { for (int turn = 0; turn < 20; turn++) Swallow(); Note("catch"); }
    }

    static void Main()
    {
        Action[] all = [Plain, SameBlockBothWays, CaughtInsideHandlers, ReplacedInFinally, Rethrown, ReplacedInCallee, LeavesTwoHandlers,
            FilterThrows, Reflected, Initializer, Faulted, LongHandler];
        foreach (var action in all)
        {
            // Often enough to be compiled.
            var seen = new HashSet<string>();
            for (int turn = 0; turn < 300; turn++)
            {
                log = action.Method.Name;
                action();
                Note("end");
                if (seen.Add(log)) Console.WriteLine(log);
            }
        }
        try { Throw(); }
        catch
        {
            Console.WriteLine($"{Marshal.GetExceptionCode():x} {Marshal.ReadInt32(Marshal.ReadIntPtr(Marshal.GetExceptionPointers())):x}");
            var other = new Thread(() => Console.WriteLine(Marshal.GetExceptionCode()));
            other.Start();
            other.Join();
        }
    }
}
