// Many delegates of one type each get their own function pointer, whatever registers their arguments need. Threads that
// C has started may first call back, and compile, as they end.
// Unlike .NET 11: it fails an assertion of its own when a thread calls back as it ends.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.InteropServices;

unsafe class Program
{
    struct Large { public long A, B, C; }
    delegate long Five(long a, long b, long c, long d, long e);
    delegate long Seven(long a, long b, long c, long d, long e, long f, long g);
    delegate Large Mixed(double x, Large large, byte small, float y);
    delegate void Destructor(nint value);
    delegate nint Start(nint argument);
    delegate void Unusable(List<int> numbers);

    [DllImport("libc")] static extern int pthread_key_create(out uint key, Destructor destructor);
    [DllImport("libc")] static extern int pthread_setspecific(uint key, nint value);
    [DllImport("libc")] static extern int pthread_create(out nint thread, nint attributes, Start start, nint argument);
    [DllImport("libc")] static extern int pthread_join(nint thread, nint result);

    static uint key;
    static readonly Start Work = _ => { Sum(1L); return pthread_setspecific(key, 2); };
    static readonly Destructor Release = left =>
    {
        Console.WriteLine($"released {left}: {Sum((short)left)}");
        if (left > 1) pthread_setspecific(key, left - 1);
    };

    static int Sum<T>(T value)
    {
        var queue = new Queue<(T, int)>();
        for (int i = 0; i < 50_000; i++) queue.Enqueue((value, i % 3));
        return queue.Sum(item => item.Item2);
    }

    static void Main()
    {
        var fives = Enumerable.Range(0, 3000).Select(n => (Five)((a, b, c, d, e) => n + a + 2 * b + 3 * c + 4 * d + 5 * e)).ToArray();
        nint[] pointers = fives.Select(Marshal.GetFunctionPointerForDelegate).ToArray();
        GC.Collect();
        Console.WriteLine($"{pointers.Distinct().Count()} {pointers.Sum(pointer => ((delegate* unmanaged<long, long, long, long, long, long>)pointer)(1, 2, 3, 4, 5))}");
        Console.WriteLine($"{Marshal.GetFunctionPointerForDelegate(fives[7]) == pointers[7]} {Marshal.GetDelegateForFunctionPointer<Five>(pointers[7]) == fives[7]}");

        int offset = 100;
        Seven seven = (a, b, c, d, e, f, g) => offset + a - b + c - d + e - f + 10 * g;
        Console.WriteLine(((delegate* unmanaged<long, long, long, long, long, long, long, long>)Marshal.GetFunctionPointerForDelegate(seven))(1, 2, 3, 4, 5, 6, 7));
        Mixed mixed = (x, large, small, y) => new Large { A = large.C + offset, B = (long)(x * y), C = small };
        Large result = ((delegate* unmanaged<double, Large, byte, float, Large>)Marshal.GetFunctionPointerForDelegate(mixed))(2.5, new Large { C = 3 }, 200, 4);
        Console.WriteLine($"{result.A} {result.B} {result.C}");
        Console.WriteLine("one that cannot be marshalled has a pointer: " + (Marshal.GetFunctionPointerForDelegate<Unusable>(_ => { }) != 0));
        GC.KeepAlive((fives, seven, mixed));

        pthread_key_create(out key, Release);
        for (int i = 0; i < 2; i++)
        {
            pthread_create(out nint thread, 0, Work, 0);
            pthread_join(thread, 0);
            GC.Collect();
        }
    }
}
