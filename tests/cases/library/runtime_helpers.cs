// RuntimeHelpers, handles and allocation, with arguments that they accept and that they refuse.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Metadata;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

Type[] types = [typeof(int), typeof(int?), typeof(Guid), typeof(string), typeof(DayOfWeek), typeof(void), typeof(int*), typeof(int).MakeByRefType(),
    typeof(Span<int>), typeof(List<>), typeof(KeyValuePair<,>), typeof(List<>).GetGenericArguments()[0], typeof(int[]), typeof(IDisposable), typeof(Action), typeof(Enum)];
foreach (var type in types)
{
    Show($"SizeOf {type}", () => RuntimeHelpers.SizeOf(type.TypeHandle));
    Show($"Box {type}", () => RuntimeHelpers.Box(ref (new byte[16])[0], type.TypeHandle));
    Show($"Uninitialized {type}", () => RuntimeHelpers.GetUninitializedObject(type).GetType());
    Show($"Array {type}", () => Array.CreateInstance(type, 1).GetType());
}
Show("array from type", () => Array.CreateInstanceFromArrayType(typeof(int[,]), [2, 3], [1, 1]).GetUpperBound(1));
Show("bounded from type", () => Array.CreateInstanceFromArrayType(typeof(int).MakeArrayType(1), 2).GetType());
Show("span of constants", () => { ReadOnlySpan<long> s = [1, 2, 3]; return s[2]; });
Show("span of no data", () => RuntimeHelpers.CreateSpan<int>(typeof(string).GetField("Empty").FieldHandle).Length);
Show("associated memory", () => Marshal.ReadInt64(RuntimeHelpers.AllocateTypeAssociatedMemory(typeof(List<int>), 8)));
Show("features", () => $"{RuntimeFeature.IsDynamicCodeCompiled} {RuntimeFeature.IsSupported("ByRefLikeGenerics")} {RuntimeFeature.IsSupported("VirtualStaticsInInterfaces")}");
Show("bit cast", () => Unsafe.BitCast<float, int>(1f));
Show("bad bit cast", () => Unsafe.BitCast<float, long>(1f));
Show("unbox", () => { object o = 1; Unsafe.Unbox<int>(o)++; return o; });
Show("null array data", () => MemoryMarshal.GetArrayDataReference((int[])null));

Show("dependent", () => { object a = new(); using var h = new DependentHandle(a, new string('x', 2)); GC.Collect(); var d = h.Dependent; GC.KeepAlive(a); return d; });
Show("dependent cleared", () => { var h = new DependentHandle(types, "x"); h.Target = null; return h.TargetAndDependent; });
Show("dependent of null", () => new DependentHandle(null, "x").Dependent);
Show("typed handle", () => { using var h = new GCHandle<string>("a"); return GCHandle<string>.FromIntPtr(GCHandle<string>.ToIntPtr(h)).Target; });
Show("weak handle", () => { using var h = new WeakGCHandle<Type[]>(types, true); GC.Collect(); return h.TryGetTarget(out var t) && t == types; });
Show("pinned handle", () => { unsafe { using var h = new PinnedGCHandle<string>("ab"); return h.GetAddressOfStringData()[1]; } });
Show("pin references", () => GCHandle.Alloc(new string[1], GCHandleType.Pinned).IsAllocated);
Show("pinned array", () => GC.AllocateArray<string>(3, pinned: true).Length + " " + GC.AllocateUninitializedArray<byte>(5000, pinned: true).Length);
Show("negative array", () => GC.AllocateArray<int>(-1));
Show("huge array", () => GC.AllocateUninitializedArray<long>(int.MaxValue));
Show("allocated bytes", () => { long before = GC.GetAllocatedBytesForCurrentThread(); GC.KeepAlive(new byte[1000]); return GC.GetAllocatedBytesForCurrentThread() - before is >= 1000 and < 1100; });
Show("aggressive", () => { GC.Collect(2, GCCollectionMode.Aggressive, true, true); return GC.GetGCMemoryInfo(GCKind.FullBlocking).Generation; });
Show("last full", () => { GC.Collect(); long full = GC.GetGCMemoryInfo().Index; GC.Collect(0); return GC.GetGCMemoryInfo(GCKind.FullBlocking).Index == full; });
Show("last ephemeral", () => { GC.Collect(0); long young = GC.GetGCMemoryInfo().Index; GC.Collect(); return GC.GetGCMemoryInfo(GCKind.Ephemeral).Index == young; });
Show("configuration", () => GC.GetConfigurationVariables().ContainsKey("GCHeapHardLimit"));
Show("fail point", () => { using var point = new MemoryFailPoint(1); return "ok"; });
Show("compiled methods", () => JitInfo.GetCompiledMethodCount() >= JitInfo.GetCompiledMethodCount(true));
Show("hot reload", () => MetadataUpdater.IsSupported);
Show("update", () => { MetadataUpdater.ApplyUpdate(typeof(Program).Assembly, [1], [1], [1]); return "applied"; });
Show("raw metadata", () => { unsafe { return typeof(Program).Assembly.TryGetRawMetadata(out byte* blob, out int length) && new MetadataReader(blob, length).IsAssembly; } });
Show("exception for", () => Marshal.GetExceptionForHR(unchecked((int)0x80070057)).GetType());
Show("field hash", () => new Pair(1, "a").GetHashCode() == new Pair(1, "a").GetHashCode());

static void Show(string name, Func<object> probe)
{
    try { Console.WriteLine($"{name}: {probe() ?? "null"}"); }
    catch (Exception e) { Console.WriteLine($"{name}: {e.GetType().Name}"); }
}

struct Pair(int a, string b) { int a = a; string b = b; }
