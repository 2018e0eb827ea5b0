// The plug-in is built against the first half, and run against the second.
#if !NEWER
public class Base
{
    public virtual void Sealed() { }
    protected virtual void Widened() { }
    public virtual void Narrowed() { }
    public virtual void Generic<T>() where T : class { }
    public virtual object Covariant() => null;
}
public class Middle : Maker { }
public class Closed { }
public class Unfinished { }
public class WasClass { }
public struct WasStruct { }
public struct Cursor { }
public struct Removed { }
public class RemovedClass { }
public interface IHidden { }
public interface IShrinks { void Gone(); }
public interface IGrows { }
public interface IGrowsKindly { }
public interface IGrowsStatically { }
public interface IChanges { void Take(int value); }
public interface ILeft : IJob { }
public interface IRight : IJob { }
public interface IAgain : IJob { }
public class Slot<T> { }
public static class Calls
{
    public static void Free<T>() { }
    public static WasClass Make() => null;
}
#else
public class Top { public virtual void Sealed() { } }
public class Base : Top
{
    public sealed override void Sealed() { }
    public virtual void Widened() { }
    protected virtual void Narrowed() { }
    public virtual void Generic<T>() { }
    public virtual System.Uri Covariant() => null;
}
public class Middle : Maker { public override System.Exception Make() => null; }
public sealed class Closed { }
public abstract class Unfinished { public Unfinished() { } }
public struct WasClass { }
public class WasStruct { }
public ref struct Cursor { }
interface IHidden { }
public interface IShrinks { }
public interface IGrows { void Added(); }
public interface IGrowsKindly { void Added() { } }
public interface IGrowsStatically { static abstract void Added(); }
public interface IChanges { void Take(long value); }
public interface ILeft : IJob { string IJob.Run() => "left"; }
public interface IRight : IJob { string IJob.Run() => "right"; }
public interface IAgain : IJob { abstract string IJob.Run(); }
public class Slot<T> where T : struct { }
public static class Calls
{
    public static void Free<T>() where T : struct { }
    public static WasClass Make() => default;
}
#endif

public class Maker { public virtual object Make() => null; }
public interface IJob { string Run() => "default"; }
