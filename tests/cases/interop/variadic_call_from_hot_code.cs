// Claret's own: dotnet leaves to chance the register that tells a variadic function of its vector arguments.
// A variadic function gets its doubles from code that needs no stub, in every tier.
using System;
using System.Runtime.InteropServices;
using System.Text;

unsafe class Program
{
    [DllImport("libc")] static extern int snprintf(byte* buffer, nint size, byte* format, int number, double first, double second);

    static void Main()
    {
        byte* buffer = stackalloc byte[64];
        int wrong = 0;
        fixed (byte* format = "%d %.1f %.1f\0"u8)
            for (int i = 0; i < 100_000; i++)
                if (Encoding.ASCII.GetString(buffer, snprintf(buffer, 64, format, i, i + 0.5, 0.5)) != $"{i} {i}.5 0.5") wrong++;
        Console.WriteLine($"{wrong} wrong");
    }
}
