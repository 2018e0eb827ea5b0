// Out of range, .NET 10 saturates to 32 bits and then truncates, and .NET 11 saturates to the small type.
using System;

double[] all = [0, -0.5, -2.5, 127.9, 128, 255.9, 256, -129, 32768, 65536, -32769, 3e10, -3e10, double.NaN, double.PositiveInfinity];
foreach (double each in all)
{
    float single = (float)each;
    Console.WriteLine($"{each}: {(sbyte)each} {(byte)each} {(short)each} {(ushort)each} {(int)(char)single} {(sbyte)single} {byte.CreateSaturating(each)}");
}
