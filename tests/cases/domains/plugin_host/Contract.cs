public interface IPlugin { string Describe(); void Fail(); }

public abstract class Tool : System.MarshalByRefObject
{
    public abstract int Version { get; }
    public string Label() => "tool " + Version;
}
