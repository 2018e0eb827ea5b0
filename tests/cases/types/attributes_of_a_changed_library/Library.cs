using System;

public class Throws : Attribute { public Throws() => throw new InvalidOperationException(); }
public class SetterThrows : Attribute { public int Value { get => 0; set => throw new InvalidOperationException(); } }
public class Any : Attribute
{
    public object Value;
    public Any(object value) => Value = value;
    public override string ToString() => Value is Array array ? $"{array} {string.Join(",", System.Linq.Enumerable.Cast<object>(array))}" : $"{Value?.GetType()} {Value}";
}
public class Typed<T>(T value) : Attribute { public T Named { get; set; } public override string ToString() => $"{typeof(T)} {value} {Named}"; }
public class Outer<T> { public enum Inner : long { Far = 1L << 40 } }
#if !NEWER
public class Removed : Attribute { }
public class Hidden : Attribute { }
public class HiddenConstructor : Attribute { }
public class OtherConstructor(int value) : Attribute { }
public class LostProperty : Attribute { public int Value { get; set; } }
public class LostField : Attribute { public int Value; }
public class LostSetter : Attribute { public int Value { get; set; } }
public class Retyped : Attribute { public int Value { get; set; } }
public class Abstract : Attribute { }
public enum Gone { A }
#else
class Hidden : Attribute { }
public class HiddenConstructor : Attribute { internal HiddenConstructor() { } }
public class OtherConstructor(long value) : Attribute { }
public class LostProperty : Attribute { }
public class LostField : Attribute { }
public class LostSetter : Attribute { public int Value => 0; }
public class Retyped : Attribute { public string Value { get; set; } }
public abstract class Abstract : Attribute { public Abstract() { } }
#endif
