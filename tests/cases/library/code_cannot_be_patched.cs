// Claret's own: dotnet lets a library such as Harmony make a method's code writable and overwrite it.
using System;
using System.Runtime.InteropServices;

static class Program
{
    [DllImport("libc", SetLastError = true)]
    static extern int mprotect(nint start, nint length, int protection);

    static int Next(int x) => x + 1;

    static void Main()
    {
        const int ReadWriteExecute = 7;
        nint code = new Func<int, int>(Next).Method.MethodHandle.GetFunctionPointer();
        int status = mprotect(code & -Environment.SystemPageSize, 1, ReadWriteExecute);
        string error = Marshal.GetLastPInvokeErrorMessage();
        Console.WriteLine($"{status} {error}");
        Console.WriteLine(Next(1));
    }
}
