// What the type system has gained since .NET Core 3.1, used directly and through reflection.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Numerics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

const BindingFlags All = (BindingFlags)60;

Show("module initializer", () => Module.Order);

Show("covariant call", () => ((Animal)new Puppy()).Clone().GetType().Name + ((Dog)new Puppy()).Clone().GetType().Name);
Show("covariant methods", () => string.Join(" ", typeof(Puppy).GetMethods().Where(m => m.Name == "Clone").Select(m => m.ReturnType)));
Show("covariant base", () => typeof(Puppy).GetMethod("Clone", All | BindingFlags.DeclaredOnly).GetBaseDefinition().DeclaringType);
Show("covariant property", () => typeof(Dog).GetProperties().Length + " " + ((Animal)new Dog()).Friend);
Show("covariant invoke", () => typeof(Animal).GetMethod("Clone").Invoke(new Puppy(), null));
Show("covariant delegate", () => new Func<Animal>(((Animal)new Puppy()).Clone).Method.DeclaringType);
Show("covariant generic", () => ((Animal)new Dog()).Wrap(1).GetType());

Show("static abstract", () => Sum<decimal>(1, 2) + " " + Sum<Half>((Half)1, (Half)2) + " " + Sum<Int128>(1, 2));
Show("static virtual", () => NameOf<Plain>() + NameOf<Named>() + NameOf<Generic<string>>());
Show("static map", () => string.Join(" ", typeof(Named).GetInterfaceMap(typeof(INamed)).TargetMethods.Select(m => m.DeclaringType + "." + m.Name)));
Show("static default map", () => string.Join(" ", typeof(Plain).GetInterfaceMap(typeof(INamed)).TargetMethods.Select(m => m.DeclaringType + "." + m.Name)));
Show("static virtual invoke", () => typeof(INamed).GetMethod("Name").Invoke(null, null));
Show("static abstract invoke", () => typeof(INamed).GetMethod("Id").Invoke(null, null));
Show("interface as argument", () => typeof(Needs<>).MakeGenericType(typeof(INamed)));

Show("ref field", () => { int x = 1; var r = new Cursor(ref x); r.Target++; return x; });
Show("ref field type", () => typeof(Cursor).GetField("Target").FieldType + " " + typeof(Cursor).IsByRefLike + " " + Unsafe.SizeOf<Cursor>());
Show("ref field keeps", () => { var r = new Cursor(ref (new int[] { 4, 5 })[1]); GC.Collect(); _ = new int[2]; return r.Target; });

Show("inline array", () => { var a = new Four<string>(); for (int i = 0; i < 4; i++) a[i] = new string('a', i + 1); object box = a; GC.Collect(); return ((Four<string>)box)[3]; });
Show("inline size", () => Unsafe.SizeOf<Four<byte>>() + " " + Unsafe.SizeOf<Four<(long, byte)>>() + " " + Unsafe.SizeOf<Four<Four<short>>>());
Show("inline marshal size", () => Marshal.SizeOf<Flags>());
Show("inline equals", () => new Four<int>().Equals(new Four<int>()));
Show("inline hash", () => new Four<int>().GetHashCode());
Show("inline in struct", () => new HasInline().Equals(new HasInline()));
Show("inline references", () => RuntimeHelpers.IsReferenceOrContainsReferences<Four<string>>());

Show("byref-like argument", () => Length<Cursor>(new Cursor(ref new int[] { 7 }[0])));
Show("byref-like test", () => Is<Span<int>, Span<int>>(default) + " " + Is<Span<int>, string>(default) + " " + Is<int, int>(1));
Show("byref-like null", () => IsNull<Span<int>>(default));
Show("byref-like flag", () => typeof(Func<>).GetGenericArguments()[0].GenericParameterAttributes);
Show("byref-like allowed", () => typeof(Action<>).MakeGenericType(typeof(Span<int>)));
Show("byref-like refused", () => typeof(List<>).MakeGenericType(typeof(Span<int>)));
Show("byref-like method refused", () => typeof(Array).GetMethod("Empty").MakeGenericMethod(typeof(Span<int>)));
Show("byref-like array", () => typeof(Span<int>).MakeArrayType());
Show("byref-like activator", () => Activator.CreateInstance(typeof(Span<int>)));
Show("byref-like new", () => Activator.CreateInstance<Counted>().Count);
Show("byref-like interfaces", () => typeof(Cursor).GetInterfaces()[0] + " " + typeof(ISized).IsAssignableFrom(typeof(Cursor)));
Show("alternate lookup", () => new Dictionary<string, int> { ["ab"] = 3 }.GetAlternateLookup<ReadOnlySpan<char>>()["abc".AsSpan(0, 2)]);

Show("generic attribute", () => typeof(Marked).GetCustomAttribute<TagAttribute<int>>().Value);
Show("generic attribute named", () => typeof(Marked).GetCustomAttribute<TagAttribute<string[]>>().Other[0]);
Show("generic attribute enum", () => typeof(Marked).GetCustomAttribute<TagAttribute<DayOfWeek>>().Value);
Show("generic attribute open", () => typeof(Marked).GetCustomAttributes(typeof(TagAttribute<>), true).Length);
Show("generic attribute defined", () => typeof(Marked).IsDefined(typeof(TagAttribute<long>)));
Show("generic attribute data", () => string.Join(" ", typeof(Marked).GetCustomAttributesData()));

Show("struct constructor", () => Activator.CreateInstance<Seeded>().Value + " " + ((Seeded)Activator.CreateInstance(typeof(Seeded))).Value + " " + (new Seeded[1])[0].Value);
Show("array initialize", () => { var a = new Seeded[2, 2]; a.Initialize(); return a[1, 1].Value; });
Show("wide alignment", () => Unsafe.SizeOf<(byte, Int128)>() + " " + Marshal.OffsetOf<Wide>("B") + " " + Unsafe.SizeOf<Wide>());
Show("record", () => new Person("a") { Age = 2 } with { Age = 3 });
Show("init modifier", () => typeof(Person).GetProperty("Age").SetMethod.ReturnParameter.GetRequiredCustomModifiers()[0]);
Show("nullability", () => { var n = new NullabilityInfoContext().Create(typeof(Person).GetProperty("Names")); return $"{n.ReadState} {n.GenericTypeArguments[0].ReadState}"; });

static void Show(string name, Func<object> probe)
{
    try { Console.WriteLine($"{name}: {probe() ?? "null"}"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.GetType().Name}"); }
}

static T Sum<T>(T a, T b) where T : INumber<T> => checked(a + b) + T.One;
static string NameOf<T>() where T : INamed => T.Name() + T.Id();
static int Length<T>(T value) where T : ISized, allows ref struct => value.Size;
static bool Is<T, U>(T value) where T : allows ref struct where U : allows ref struct => typeof(T) == typeof(U);
static bool IsNull<T>(T value) where T : allows ref struct => value is null;

static class Module
{
    public static string Order;
    [ModuleInitializer] internal static void First() => Order += "first ";
    [ModuleInitializer] internal static void Second() => Order += "second";
}

class Animal { public virtual Animal Clone() => new(); public virtual object Friend => null; public virtual IEnumerable<T> Wrap<T>(T x) => null; }
class Dog : Animal { public override Dog Clone() => new(); public override string Friend => "cat"; public override List<T> Wrap<T>(T x) => [x]; }
class Puppy : Dog { public override Puppy Clone() => new(); }
interface INamed { static virtual string Name() => "default"; static abstract int Id(); }
class Plain : INamed { public static int Id() => 1; }
struct Named : INamed { static string INamed.Name() => "named"; public static int Id() => 2; }
class Generic<T> : INamed { public static string Name() => typeof(T).Name; public static int Id() => 3; }
class Needs<T> where T : INamed;
interface ISized { int Size { get; } }
ref struct Cursor(ref int target) : ISized { public ref int Target = ref target; public int Size => Target; }
ref struct Counted() { public int Count = 9; }
[InlineArray(4)] struct Four<T> { T element; }
[InlineArray(3)] struct Flags { bool element; }
struct HasInline { public Four<int> Items; }
[AttributeUsage(AttributeTargets.All, AllowMultiple = true)]
class TagAttribute<T>(T value) : Attribute { public T Value = value; public T Other { get; set; } }
[Tag<int>(5), Tag<string[]>(null, Other = ["x"]), Tag<DayOfWeek>(DayOfWeek.Friday), Tag<Type>(typeof(int)), Tag<object>(1.5)] class Marked;
struct Seeded() { public int Value = 6; }
struct Wide { public byte A; public Int128 B; }
#nullable enable
record Person(string Name) { public required int Age { get; init; } public List<string?>? Names => null; }
