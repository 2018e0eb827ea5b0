// target: net48
// What crosses between domains by copy, and how proxies take arguments, results and fields.
// Claret's own: Mono gives the same, except that it loses what a stream's proxy reads into a buffer.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Runtime.InteropServices;
using System.Runtime.Remoting;
using System.Runtime.Serialization;

public enum Colour : byte { Red, Green }

[Serializable]
public struct Wide { public long A, B, C, D, E, F, G; public string Text; }

[Serializable]
public class Node
{
    public Node Next;
    public int Value;
    [NonSerialized] public string Note;
    [OnDeserialized] void Arrived(StreamingContext context) { if (Value < 0) Note = "arrived"; }
}

[Serializable]
public class Custom : ISerializable
{
    public string Text;
    public Custom() { }
    Custom(SerializationInfo info, StreamingContext context) => Text = info.GetString("text") + " in " + Program.Where;
    public void GetObjectData(SerializationInfo info, StreamingContext context) => info.AddValue("text", Text + " from " + Program.Where);
}

[Serializable]
public class Only : ISerializable
{
    public static readonly Only Instance = new Only();
    public void GetObjectData(SerializationInfo info, StreamingContext context) => info.SetType(typeof(Finder));
    [Serializable] class Finder : IObjectReference { public object GetRealObject(StreamingContext context) => Instance; }
}

[Serializable]
public class Refusal : Exception
{
    public Refusal(string message, Exception inner) : base(message, inner) { }
    Refusal(SerializationInfo info, StreamingContext context) : base(info, context) { }
}

public class Listener : MarshalByRefObject { public string Hear(string text) => text + " in " + Program.Where; }

public sealed class Echo : MarshalByRefObject, IComparable<int>
{
    public int Count;
    Listener last;

    public T Back<T>(T value) => value;
    public string Mix(byte a, double b, Wide c, float d, Colour e, decimal f, int? g, short h, char i, long j, bool k) =>
        string.Join(" ", a, b, c.G, c.Text, d, e, f, g, h, i, j, k);
    public void Swap(ref string text, ref Wide wide, out int length) { length = text.Length; (text, wide.Text) = (wide.Text, text); }
    public void Fill(int[] copied, [Out] int[] filled) => copied[0] = filled[0] = 7;
    public bool IsLast(Listener listener) { bool same = ReferenceEquals(last, listener); last = listener; return same; }
    public string Call(Func<string, string> function) => function("called");
    public string Describe(Node node) => node.Note;
    public bool IsOnly(Only only) => only == Only.Instance;
    public void Fail() => throw new Refusal("outer", new ArgumentException("inner"));
    public Stream Open() => new MemoryStream(new byte[] { 104, 105 });
    public int Bump() => ++Count;
    int IComparable<int>.CompareTo(int other) => Count - other;
    public override string ToString() => "echo in " + Program.Where;
}

static class Program
{
    public static string Where => AppDomain.CurrentDomain.IsDefaultAppDomain() ? "default" : AppDomain.CurrentDomain.FriendlyName;

    static string Shout(string text) => text.ToUpper() + " in " + Where;

    static void Main()
    {
        AppDomain domain = AppDomain.CreateDomain("child");
        var echo = (Echo)domain.CreateInstanceAndUnwrap(typeof(Echo).Assembly.FullName, nameof(Echo));
        Console.WriteLine($"proxy: {RemotingServices.IsTransparentProxy(echo)} {RemotingServices.IsTransparentProxy(new Echo())} {echo}");
        var wide = new Wide { G = 7, Text = "wide" };
        Console.WriteLine(echo.Mix(1, 2.5, wide, 4, Colour.Green, 6.25m, null, -8, '9', 1L << 40, true));
        Console.WriteLine($"results: {echo.Back(wide).Text} {echo.Back(1.5f)} {echo.Back<int?>(3)} {echo.Back(new DateTime(2020, 1, 2)).Day} {echo.Back<object>(Colour.Green)}");
        string text = "text";
        echo.Swap(ref text, ref wide, out int length);
        int[] copied = { 0 }, filled = { 0 };
        echo.Fill(copied, filled);
        Console.WriteLine($"by reference: {text} {wide.Text} {length}; arrays: {copied[0]} {filled[0]}");

        var ring = new Node { Value = 1, Note = "dropped" };
        ring.Next = new Node { Value = 2, Next = ring };
        Node copy = echo.Back(ring);
        Console.WriteLine($"cycle: {copy != ring} {copy.Next.Next == copy} {copy.Note == null}; {echo.Describe(new Node { Value = -1 })}");
        Node chain = null;
        for (int i = 0; i < 3000; i++) chain = new Node { Value = i, Next = chain };
        int sum = 0;
        for (Node node = echo.Back(chain); node != null; node = node.Next) sum += node.Value;
        var grid = echo.Back(new[,] { { "a", "b" }, { "c", "d" } });
        var table = echo.Back(new Dictionary<Type, List<Colour>> { [typeof(Node)] = new List<Colour> { Colour.Red }, [typeof(int[])] = null });
        var words = echo.Back(new HashSet<string>(StringComparer.OrdinalIgnoreCase) { "Tea" });
        Console.WriteLine($"graphs: {sum} {grid[1, 0]} {table[typeof(Node)][0]} {table.Count} {words.Contains("TEA")} {echo.Back(new Uri("file:///a/b")).AbsolutePath}");
        Console.WriteLine($"custom: {echo.Back(new Custom { Text = "sent" }).Text}; {echo.IsOnly(Only.Instance)}");

        var listener = new Listener();
        Console.WriteLine($"identity: {echo.IsLast(listener)} {echo.IsLast(listener)} {echo.Back(listener) == listener} {echo.Back(echo) == echo}");
        Console.WriteLine($"delegates: {echo.Call(Shout)}; {echo.Call(listener.Hear)}; {new Func<string>(echo.ToString)()}");
        echo.Count = 40;
        Console.WriteLine($"fields: {echo.Bump()} {echo.Count} {((IComparable<int>)echo).CompareTo(1)} {typeof(Echo).GetMethod("Bump").Invoke(echo, null)}");
        Console.WriteLine("stream: " + new StreamReader(echo.Open()).ReadToEnd());
        try { echo.Fail(); }
        catch (Refusal error) { Console.WriteLine($"exception: {error.Message} {error.InnerException.Message} {error.StackTrace.Contains("Fail")}"); }
        AppDomain.Unload(domain);
    }
}
