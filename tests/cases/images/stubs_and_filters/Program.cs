using System;
using System.Runtime.InteropServices;

var numbers = new[] { 3, 1, 2 };
Native.qsort(numbers, 3, 4, (ref int left, ref int right) => left - right);
var length = Marshal.GetDelegateForFunctionPointer<Length>(NativeLibrary.GetExport(NativeLibrary.Load("libc.so.6"), "strlen"));
var memory = Marshal.AllocHGlobal(16);
Marshal.StructureToPtr(new Labelled { Label = "text" }, memory, false);
try { throw new Exception("filtered"); }
catch (Exception exception) when (exception.Message.Length > numbers.Length)
{
    Console.WriteLine($"{string.Join(' ', numbers)} {length("seven")} {Marshal.PtrToStructure<Labelled>(memory).Label} {exception.Message}");
}

delegate int Compare(ref int left, ref int right);
delegate nint Length(string text);

struct Labelled
{
    public string Label;
}

static class Native
{
    [DllImport("libc.so.6")]
    public static extern void qsort(int[] items, nint count, nint size, Compare compare);
}
