using System;
using System.Collections.Generic;
using System.Threading.Tasks;

public class Outdated : IStep
{
    public Func<int> Lambda() => () => 1;
    public Func<int> Closure(int value) => () => value + GetHashCode();
    public async Task<int> Async() { await Task.Yield(); return GetHashCode(); }
    public IEnumerable<int> Iterator() { yield return 1; }
    public class Public { public static int Get() => 1; }
    public enum Kind { A }
    class Private { }
    class BelowPrivate : Private { }
    struct Value { }
    class HoldsValue { Value value; }
}

public class OfMissing : Missing { public class Inner { } public Func<int> Lambda() => () => 1; }
public class ImplementsMissing : IMissing { }
public class OverMissing : List<Missing> { }
public class Constrained<T> where T : IMissing { }
public class ConstrainedByOutdated<T> where T : Outdated { }
public interface IExtendsMissing : IMissing { }
public class Mentions { public Missing Field; public Missing Method(Missing value) => value; public static int Fine() => 1; public virtual void Virtual(Missing value) { } }
public class Overrides : Mentions { public override void Virtual(Missing value) { } }
public delegate void Handler(Missing value);
[Marker] public class Marked { }
