using System;
using System.Reflection;

public class Probe : MarshalByRefObject
{
    public string Load(string name)
    {
        try { return Assembly.Load(name).GetName().Name; }
        catch (Exception e) { return e.GetType().Name; }
    }
}

class Program
{
    static void Main()
    {
        foreach (string folder in new[] { "plugins", null })
        {
            var domain = AppDomain.CreateDomain("child", null, new AppDomainSetup { ApplicationBase = folder });
            try { Console.WriteLine(domain.CreateInstanceAndUnwrap("Program", "Probe") != null); }
            catch (Exception e) { Console.WriteLine(e.GetType().Name); }
            var probe = (Probe)domain.CreateInstanceFromAndUnwrap(folder == null ? "Program.exe" : "elsewhere/Program.exe", "Probe");
            Console.WriteLine(probe.Load("OfHost") + " " + probe.Load("OfPlugin"));
        }
    }
}
