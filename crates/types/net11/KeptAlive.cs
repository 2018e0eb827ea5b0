extern alias internals;
using internals::System.StubHelpers;

namespace Claret;

/// Keeps a delegate alive until the native call that it was marshalled for has returned.
sealed class KeptAlive(object target) : CleanupWorkListElement
{
    static void Add(ref CleanupWorkListElement list, object target) => AddToCleanupList(ref list, new KeptAlive(target));

    protected override void DestroyCore() => System.GC.KeepAlive(target);
}
