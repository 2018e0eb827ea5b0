using System.Collections.Generic;

public class OverridesSealed : Base { public override void Sealed() { } }
public class ReducesAccess : Base { protected override void Widened() { } }
public class WidensAccess : Base { public override void Narrowed() { } }
public class AddsConstraint : Base { public override void Generic<T>() where T : class { } }
public class OverridesWhatWent : Base { public override string Covariant() => null; }
public class WidensResult : Middle { public override object Make() => null; }
public class ChangesResult : Middle { public override string Make() => null; }
public class NarrowsResult : Middle { public override System.IO.IOException Make() => null; }
public class ExtendsSealed : Closed { }
public class HoldsFormerStruct { public WasStruct Value; }
public class HoldsRefStruct { public Cursor Value; }
public class HoldsRefStructStatically<T> { public static Cursor Value; }
public class HoldsRemovedStruct { public static Removed Value; }
public class RefersToRemovedClass { public RemovedClass Value; public void Take(Removed value) { } }
public class ConstrainedByRemoved { public void Take<T>() where T : RemovedClass { } }
public class ImplementsHidden : IHidden { }
public class ImplementsWhatWent : IShrinks { void IShrinks.Gone() { } }
public class LacksMethod : IGrows { }
public struct LacksMethodInStruct : IGrows { }
public class LacksMethodInGeneric<T> : IGrows { }
public abstract class LeavesMethod : IGrows { }
public class LacksInheritedMethod : LeavesMethod { }
public class ExtendsFaulty : LacksMethod { }
public class HoldsFaulty { public LacksMethodInStruct Value; }
public class InstantiatesOverFaulty : List<LacksMethod> { }
public class RefersToFaulty { public LacksMethod Value; }
public class GetsDefault : IGrowsKindly { }
public class LacksStaticMethod : IGrowsStatically { }
public class HasOldSignature : IChanges { public void Take(int value) { } }
public class BreaksConstraint<T> : Slot<T> { }
public class Ambiguous : ILeft, IRight { }
public class Reabstracted : IAgain { }
public class Bodiless { public static extern void Method(); }

public static class Uses
{
    public static object New() => new LacksMethod();
    public static object TypeOf() => typeof(LacksMethod);
    public static object Array() => new LacksMethod[1];
    public static object Test() => Calls.Equals(1, 2) || (object)"" is LacksMethod;
    public static object Argument() => new List<LacksMethod>();
    public static object Holder() => new RefersToFaulty();
    public static object TypeConstraint() => new Slot<string>();
    public static void MethodConstraint() => Calls.Free<string>();
    public static object Abstract() => new Unfinished();
    public static void ChangedKind() => Calls.Make();
    public static object AmbiguousCall() => ((IJob)new Ambiguous()).Run();
    public static object ReabstractedCall() => ((IJob)new Reabstracted()).Run();
}
