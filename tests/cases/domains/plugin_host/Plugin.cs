using System;

public class Plugin : Tool, IPlugin
{
#if SECOND
    public override int Version => 2;
#else
    public override int Version => 1;
#endif
    public string Describe() => $"version {Version}, {Helper.Name}, base {System.IO.Path.GetFileName(AppDomain.CurrentDomain.BaseDirectory.TrimEnd('/'))}";
    public void Fail() => throw new Private();
    class Private : InvalidOperationException { public Private() : base("private") { } }
}
