using System;
using System.Diagnostics;

static class Program
{
    static int visits;

    static void Visit() => visits += AppDomain.CurrentDomain.IsDefaultAppDomain() ? 1 : 20;

#if MULTI
    [LoaderOptimization(LoaderOptimization.MultiDomain)]
#endif
    static void Main()
    {
        var other = AppDomain.CreateDomain("other");
        Visit();
        other.DoCallBack(Visit);
        Debugger.Break();
    }
}
