// Nothing casts what the runtime hands to the class library, so each result must already be of the class that programs rely on.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

public enum Colour : sbyte { Red = -1 }
public class Subject<T> where T : IDisposable
{
    public volatile int Field;
    public unsafe delegate* unmanaged[Cdecl, SuppressGCTransition]<int, void> Pointer;
    public int this[in int index] { get => 0; init { } }
    public void Method<U>(ref U value) where U : T { try { var text = value.ToString(); Console.Write(text + text); } catch (Exception) { } }
    public class Nested { }
}

static class Program
{
    static void Show(object result, [CallerArgumentExpression("result")] string what = null)
    {
        string items = result is System.Collections.IEnumerable list ? list.Cast<object>().FirstOrDefault()?.GetType().Name : "";
        Console.WriteLine($"{what}: {result?.GetType().Name} {items}");
    }

    static void Main()
    {
        Assembly assembly = typeof(Program).Assembly;
        Type type = typeof(Subject<>);
        MethodInfo method = type.GetMethod("Method");
        Show(assembly.GetTypes());
        Show(assembly.DefinedTypes);
        Show(assembly.ExportedTypes);
        Show(assembly.GetExportedTypes());
        Show(assembly.ManifestModule.GetTypes());
        Show(assembly.ManifestModule.FindTypes(null, null));
        Show(assembly.Modules);
        Show(assembly.GetLoadedModules());
        Show(assembly.GetReferencedAssemblies());
        Show(assembly.GetManifestResourceNames());
        Show(assembly.EntryPoint);
        Show(typeof(object).Assembly.GetName().GetPublicKey());
        Show(Assembly.Load("System.Threading.Thread").GetForwardedTypes());
        Show(AppDomain.CurrentDomain.GetAssemblies());
        Show(AssemblyLoadContext.Default.Assemblies.First());
        Show(type.GetGenericArguments());
        Show(typeof(List<int>).GenericTypeArguments);
        Show(type.GetTypeInfo().GenericTypeParameters);
        Show(type.GetGenericArguments()[0].GetGenericParameterConstraints());
        Show(typeof(List<int>).GetInterfaces());
        Show(typeof(int[]).GetTypeInfo().ImplementedInterfaces);
        Show(type.GetNestedTypes());
        Show(type.GetTypeInfo().DeclaredNestedTypes.First());
        Show(type.GetField("Field").GetRequiredCustomModifiers());
        Show(type.GetField("Field").GetOptionalCustomModifiers());
        Show(type.GetField("Pointer").FieldType.GetFunctionPointerParameterTypes());
        Show(type.GetField("Pointer").GetModifiedFieldType().GetFunctionPointerCallingConventions());
        Show(type.GetProperty("Item").SetMethod.ReturnParameter.GetRequiredCustomModifiers());
        Show(method.GetGenericArguments());
        Show(method.GetGenericArguments()[0].DeclaringMethod);
        Show(method.GetParameters());
        Show(method.GetMethodBody());
        Show(method.GetMethodBody().LocalVariables);
        Show(method.GetMethodBody().ExceptionHandlingClauses);
        Show(method.GetMethodBody().GetILAsByteArray());
        Show(typeof(List<int>).GetInterfaceMap(typeof(IEnumerable<int>)).TargetMethods);
        Show(Enum.GetValues(typeof(Colour)));
        Show(Enum.GetValuesAsUnderlyingType<Colour>());
        Show(Enum.GetNames<Colour>());
        Show(assembly.GetCustomAttributes(false));
        Show(assembly.GetCustomAttributes(typeof(DebuggableAttribute), false));
        Show(new StackTrace(true).GetFrames());
        Show(new StackFrame().GetMethod());
        Show(MethodBase.GetCurrentMethod());
        Show(Environment.GetCommandLineArgs());
        Show(new Action(Main).GetInvocationList());
        Show(Delegate.Combine(new Action(Main), new Action(Main)));
        Show(RuntimeHelpers.GetUninitializedObject(typeof(int?)));
        Show(Array.CreateInstance(typeof(int), [1], [1]));
        Show(Array.CreateInstance(typeof(int), [1], [0]));
        Show(GC.AllocateUninitializedArray<Colour>(1, true).Clone());
    }
}
