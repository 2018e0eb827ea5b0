// A type with no GuidAttribute has a GUID made from its name and its assembly's, or from an interface's methods.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Runtime.InteropServices;

[assembly: AssemblyVersion("3.4.5.6")]

Type[] types = [typeof(Plain), typeof(Space.Outer.Inner), typeof(Space.Outer.Inner.Deep), typeof(Space.Größe), typeof(Open<>), typeof(Open<int>), typeof(Open<Plain[]>),
    typeof(Declared<int>), typeof(Plain[]), typeof(int*), typeof(Open<>).GetGenericArguments()[0], typeof(List<string>), typeof(Uri),
    typeof(IEmpty), typeof(IMethods), typeof(IOpen<>), typeof(IOpen<int>), typeof(IHidden), typeof(IShapes), typeof(IDisposable), typeof(IComparable<int>),
    typeof(IInternal), typeof(Space.Outer.INested)];
foreach (var type in types) Console.WriteLine($"{type}: {type.GUID}");

class Plain;
class Open<T>;
[Guid("01234567-89ab-cdef-0123-456789abcdef")] class Declared<T>;
public interface IEmpty;
public interface IMethods { void A(); int B(string s, ref long r, out Guid g, [In, Optional] object o); bool P { get; set; } const int Field = 1; }
public interface IOpen<T> { T Get(T[] items); }
public interface IHidden { [ComVisible(false)] void A(); [ComVisible(false)] int P { get; } void B(); void G<T>(T t); static void S() { } private void Q() { } event Action E; }
public unsafe interface IShapes { void A(byte a, sbyte b, short c, ushort d, uint e, ulong f, float g, double h, char i, nint j, nuint k); List<int[]> B(int[,] a, void* p, in Space.Outer.Inner n, Environment.SpecialFolder f, TypedReference t); void C(delegate*<int, void> f); }
interface IInternal { void A(); }

namespace Space
{
    public class Outer { public class Inner { public class Deep; } public interface INested { void A(); } }
    struct Größe;
}
