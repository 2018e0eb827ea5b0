// Loads each assembly, reflects on all of it and compiles its methods, without running any of them.
// Every exception is a fair answer to a damaged file. Prints a line as it finishes with each.
using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;

static class Probe
{
    const BindingFlags Declared =
        BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.Static | BindingFlags.DeclaredOnly;

    static void Try(Action action)
    {
        try { action(); }
        catch (Exception) { }
    }

    static void Main(string[] files)
    {
        foreach (string file in files)
        {
            Try(() => Examine(new AssemblyLoadContext(file).LoadFromAssemblyPath(Path.GetFullPath(file))));
            Console.WriteLine("survived");
        }
    }

    static void Examine(Assembly assembly)
    {
        Try(() => assembly.GetName());
        Try(() => assembly.GetReferencedAssemblies());
        Try(() => assembly.GetManifestResourceNames());
        Try(() => assembly.GetCustomAttributesData());
        Try(() => _ = assembly.EntryPoint);
        Type[] types;
        try { types = assembly.GetTypes(); }
        catch (ReflectionTypeLoadException partial) { types = partial.Types; }
        foreach (Type type in types.OfType<Type>()) Try(() => Examine(type));
    }

    static Type[] Arguments(Type[] parameters) => Array.ConvertAll(parameters, _ => typeof(int));

    static void Examine(Type type)
    {
        if (type.IsGenericTypeDefinition) Try(() => type = type.MakeGenericType(Arguments(type.GetGenericArguments())));
        Try(() => _ = type.AssemblyQualifiedName + type.StructLayoutAttribute);
        Try(() => Array.ForEach(type.GetInterfaces(), each => type.GetInterfaceMap(each)));
        foreach (MemberInfo member in type.GetMembers(Declared))
        {
            Try(() => _ = member.ToString() + member.GetCustomAttributesData());
            if (member is FieldInfo { IsLiteral: true } constant) Try(() => constant.GetRawConstantValue());
            if (member is MethodBase method) Try(() => Compile(method));
        }
    }

    static void Compile(MethodBase method)
    {
        Try(() => method.GetMethodBody());
        if (method is MethodInfo { IsGenericMethodDefinition: true } generic)
            method = generic.MakeGenericMethod(Arguments(generic.GetGenericArguments()));
        RuntimeHelpers.PrepareMethod(method.MethodHandle);
    }
}
