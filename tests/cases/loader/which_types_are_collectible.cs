// A type is collectible if any type that it is made from is, whether or not objects can have it.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;

var module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("brief"), AssemblyBuilderAccess.RunAndCollect).DefineDynamicModule("brief");
var brief = module.DefineType("Brief", TypeAttributes.Public | TypeAttributes.Sealed, typeof(ValueType)).CreateType();
foreach (var type in new[] { typeof(int), typeof(Guid), typeof(char), typeof(DateTime), brief })
{
    Type[] made = [type, type.MakePointerType(), type.MakeByRefType(), type.MakeArrayType(), typeof(List<>).MakeGenericType(type)];
    Console.WriteLine($"{string.Join(" ", made.Select(each => each.IsCollectible))} {type.Assembly.IsCollectible}");
}
Console.WriteLine(typeof(List<>).GetGenericArguments()[0].IsCollectible);
