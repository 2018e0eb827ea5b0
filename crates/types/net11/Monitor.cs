using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Claret;

/// What `lock` runs. The fast paths are calls that need no frame.
[StackTraceHidden]
static class Monitor
{
    [MethodImpl(MethodImplOptions.InternalCall)] static extern bool TryEnter_FastPath(object target);
    [MethodImpl(MethodImplOptions.InternalCall)] static extern int Exit_FastPath(object target);
    [MethodImpl(MethodImplOptions.InternalCall)] static extern void Contend(object target);
    [MethodImpl(MethodImplOptions.InternalCall)] static extern void FinishExit(object target, int action);

    static void AcquireThinLock(object target)
    {
        if (target == null || !TryEnter_FastPath(target)) Contend(target);
    }

    static void Release(object target)
    {
        int action = Exit_FastPath(target);
        if (action != 0) FinishExit(target, action);
    }
}
