// Services that take a quicker path once they are hot give the same results on it.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.InteropServices;

static unsafe class Program
{
    record Point(int X)
    {
        public int Plus(int y, ref long calls)
        {
            calls++;
            return y >= 0 ? X + y : throw new OverflowException();
        }
    }

    [UnmanagedCallersOnly] static double Mixed(int a, double b, long c, float d, int* e) => a + b + c + d + *e;
    [UnmanagedCallersOnly] static short Small(sbyte a, ushort b) => (short)(a * b);
    [UnmanagedCallersOnly] static long Many(long a, long b, long c, long d, long e, long f, long g) => a + b + c + d + e + f - g;

    static void Main()
    {
        var (plus, create) = (typeof(Point).GetMethod("Plus"), typeof(Point).GetConstructor([typeof(int)]));
        object[] values = [1, "text", new List<int>(), null, new int[1]], comparable = new IComparable[1];
        Type[] types = [typeof(int?), typeof(IComparable), typeof(IEnumerable<int>), typeof(uint[]), typeof(int*), typeof(List<>)];
        (long invoked, long failures, long instances, long refused, long text, double called) = (0, 0, 0, 0, 0, 0);
        object[] arguments = [0, 0L];
        for (int i = 0; i < 12_000; i++)
        {
            arguments[0] = i % 1000 - 1;
            try { invoked += (int)plus.Invoke(create.Invoke([i]), arguments); }
            catch (TargetInvocationException e) when (e.InnerException is OverflowException) { failures++; }

            instances = instances * 3 % 1_000_003 + (types[i % 6].IsInstanceOfType(values[i % 5]) ? 1 : 0);
            try { comparable[0] = values[i % 500 == 499 ? 2 : i & 1]; }
            catch (ArrayTypeMismatchException) { refused++; }

            string made = string.Concat(new string('x', i % 9 == 0 ? i : i % 9), "y");
            fixed (char* chars = made) text += made.Length + chars[made.Length];

            called += ((delegate* unmanaged<int, double, long, float, int*, double>)&Mixed)(-i, 0.5, 1L << 33, 0.25f, &i)
                + ((delegate* unmanaged<sbyte, ushort, short>)&Small)(-3, (ushort)(i & 255))
                + ((delegate* unmanaged<long, long, long, long, long, long, long, long>)&Many)(1, 2, 3, 4, 5, 6, i);
        }
        Console.WriteLine($"{invoked} {arguments[1]} {failures} {instances} {refused} {text} {called}");
    }
}
