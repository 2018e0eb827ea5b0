// A local that the C# compiler leaves on the stack may be the box of a struct with references.
using System;

interface INamed { void Set(string name); string Get(); }
struct Named : INamed { string name; public void Set(string value) => name = value; public string Get() => name; }

static class Program
{
    static void Main()
    {
        INamed named = new Named();
        named.Set("kept");
        Console.WriteLine(named.Get());
    }
}
