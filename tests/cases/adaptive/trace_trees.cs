// Loops whose traces pay: an interpreter that changes its guest program, and a helper that is polymorphic
// overall but not at any one of its call sites. Exceptions and unseen cases arrive while they run.
using System;

enum Op { Push, Add, Mul, Xor, Dup, Swap, Count, Loop, Odd, Divide, Halt }

interface IStep { int Apply(int x); }
sealed class Double : IStep { public int Apply(int x) => 2 * x; }
sealed class Square : IStep { public int Apply(int x) => x * x + 1; }
sealed class Shift : IStep { public int Apply(int x) => x >> 3; }
sealed class Flip : IStep { public int Apply(int x) => ~x; }
sealed class Rotate : IStep { public int Apply(int x) => x << 5 | x >>> 27; }
sealed class Fail : IStep { public int Apply(int x) => x % 5 == 0 ? throw new ArgumentException() : x + 9; }

static class Program
{
    static long Run(int[] code, int turns)
    {
        var stack = new long[8];
        int pc = 0, top = 1, faults = 0;
        while (true)
            try
            {
                while (true)
                    switch ((Op)code[pc++])
                    {
                        case Op.Push: stack[top++] = code[pc++]; break;
                        case Op.Add: top--; stack[top - 1] += stack[top]; break;
                        case Op.Mul: top--; stack[top - 1] *= stack[top]; break;
                        case Op.Xor: top--; stack[top - 1] ^= stack[top]; break;
                        case Op.Dup: stack[top] = stack[top - 1]; top++; break;
                        case Op.Swap: (stack[top - 1], stack[top - 2]) = (stack[top - 2], stack[top - 1]); break;
                        case Op.Count: stack[top++] = turns; break;
                        case Op.Loop: if (--turns > 0) pc = 0; break;
                        case Op.Odd: if ((turns & 1) == 0) pc += 3; break;
                        case Op.Divide: stack[top - 1] /= turns % 9001; break;
                        default: return stack[0] + faults;
                    }
            }
            catch (DivideByZeroException) { faults += 1000; }
    }

    static int Through(IStep step, int x) => step.Apply(x) + 1;
    static int Twice(IStep step, int x) => Through(step, Through(step, x));

    static int Chain(IStep[] steps, int turns)
    {
        int x = 1, caught = 0;
        for (int i = 0; i < turns; i++)
        {
            if (i == turns - 500) steps[1] = new Fail();
            try { x = Twice(steps[0], x) ^ Twice(steps[1], i) + Twice(steps[2], x) - Twice(steps[3], i) ^ Twice(steps[4], x); }
            catch (ArgumentException) { caught++; }
        }
        return x + caught;
    }

    static void Main()
    {
        const int Push = 0, Add = 1, Mul = 2, Xor = 3, Dup = 4, Swap = 5, Count = 6, Loop = 7, Odd = 8, Divide = 9, Halt = 10;
        int[][] guests =
        [
            [Push, 31, Mul, Count, Add, Loop, Halt],
            [Dup, Count, Xor, Swap, Add, Odd, Push, 7, Mul, Loop, Halt],
            [Count, Dup, Mul, Divide, Add, Loop, Halt],
        ];
        for (int round = 0; round < 3; round++)
            foreach (int[] guest in guests)
                Console.WriteLine(Run(guest, 30_000 + round));
        Console.WriteLine(Chain([new Double(), new Square(), new Shift(), new Flip(), new Rotate()], 60_000));
    }
}
