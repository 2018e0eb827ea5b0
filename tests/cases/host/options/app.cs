using System;
using System.Reflection;

string Show(object text) => text?.ToString().Replace(Environment.CurrentDirectory, "");
string Find()
{
    try { return Show(Assembly.Load("Lib").Location); }
    catch (System.IO.FileNotFoundException) { return "not found"; }
}
string deps = string.Join(' ', Array.ConvertAll(Show(AppContext.GetData("APP_CONTEXT_DEPS_FILES")).Split(';'), System.IO.Path.GetFileName));
Console.WriteLine($"{args[0]}: {Find()}; base {Show(AppContext.BaseDirectory)}; {deps}; probing [{Show(AppContext.GetData("PROBING_DIRECTORIES"))}]");
