using System;
using System.Threading;

class Program
{
    static int Even(int n) => Odd(n + 1) + 1;
    static int Odd(int n) => Even(n + 1) * 2;
    static unsafe int Hoard(int n) { byte* block = stackalloc byte[n]; return Hoard(n) + block[0]; }
    static int Inlined(int[] values) => values[2];
    static int Outer(int[] values) => Inlined(values) + 1;

    static void Main(string[] args)
    {
        switch (args[0])
        {
            case "recursion": Even(0); break;
            case "thread": new Thread(() => Even(0), 256 << 10).Start(); break;
            case "stackalloc": Hoard(args.Length << 20); break;
            case "throw": try { Outer(new int[1]); } finally { Console.WriteLine("finally ran"); } break;
            case "fail": Environment.FailFast("on purpose"); break;
        }
    }
}
