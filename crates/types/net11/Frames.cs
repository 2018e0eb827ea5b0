// What the runtime's rewriting of async methods calls. See docs/async.md. After a change, run scripts/overlay.
extern alias internals;
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using internals::System.Runtime.CompilerServices;
using static internals::System.Runtime.CompilerServices.AsyncHelpers;

namespace Claret;

/// A suspended call. CoreLib finds the first three fields, and the awaited result, by the numbers in its flags.
[StackTraceHidden]
unsafe class Frame : Continuation
{
    const int InCapturedContext = 1, OnThreadPool = 2;
    static readonly ResumeInfo* Info = NewInfo();

    ExecutionContext flow;
    object context;
    public Exception Thrown;
    delegate*<Continuation, ref byte, Continuation> resume;
    /// For debuggers, in the last frame of a chain.
    public Task Task;

    static ResumeInfo* NewInfo()
    {
        var info = (ResumeInfo*)NativeMemory.AllocZeroed(2, (nuint)sizeof(nint));
        info->Resume = &Resume;
        return info;
    }

    static Continuation Resume(Continuation frame, ref byte result) => Unsafe.As<Frame>(frame).resume(frame, ref result);

    [MethodImpl(MethodImplOptions.InternalCall)]
    static extern void AddToTrace(Exception error, nint resumer, int offset);

    /// For a call that has no handler around its await: gives the exception to its suspended caller, if it has one.
    public bool PassOn(int offset)
    {
        if (Next == null) return false;
        AddToTrace(Thrown, (nint)resume, offset);
        Unsafe.As<Frame>(Next).Thrown = Thrown;
        return true;
    }

    /// In words, from the flags.
    int Index<T>(ref T field) => (int)(Unsafe.ByteOffset(ref Unsafe.As<ContinuationFlags, byte>(ref Flags), ref Unsafe.As<T, byte>(ref field)) / 8);

    /// Puts it after the callee's in the chain, and gives the thread back the contexts that the method was called with.
    public void Suspend(ref Continuation link, int state, nint resumer, ref byte result, int where,
        bool resumed, ExecutionContext callersFlow, SynchronizationContext callersContext)
    {
        link.Next = this;
        link = this;
        ResumeInfo = Info;
        State = state;
        resume = (delegate*<Continuation, ref byte, Continuation>)resumer;
        int indexes = Index(ref flow) << 4 | Index(ref context) << 6 | Index(ref Thrown) << 8;
        Flags = (ContinuationFlags)(indexes | (Unsafe.IsNullRef(ref result) ? 0 : Index(ref result) << 11));
        if (where == InCapturedContext)
        {
            FinishSuspensionWithContinuationContext(ref context, ref Flags, ref flow, resumed, callersFlow, callersContext);
            return;
        }
        if (where == OnThreadPool) Flags |= ContinuationFlags.ContinueOnThreadPool;
        FinishSuspensionNoContinuationContext(ref flow, resumed, callersFlow, callersContext);
    }
}

sealed class Frame<T> : Frame
{
    public T Variables;
}

/// A frame's variables are a tree of these.
[StructLayout(LayoutKind.Auto)]
struct Four<T0, T1, T2, T3>
{
    public T0 Item0;
    public T1 Item1;
    public T2 Item2;
    public T3 Item3;
}

/// CoreLib can name only a whole word as the place for a result.
struct Aligned<T>
{
    public T Value;
    long padding;
}

/// The tasks that an async method's entry returns.
[StackTraceHidden]
static unsafe class Entries
{
    static void Enter(nint state) => t_runtimeAsyncAwaitState.Push((RuntimeAsyncStackState*)state);
    static void Leave() => t_runtimeAsyncAwaitState.Pop();

    /// The resumable body that a dispatcher is to call, or 0.
    [MethodImpl(MethodImplOptions.InternalCall)]
    static extern nint FindOverride(object receiver, nint dispatcher);

    static T For<T>(Continuation frame, T task) where T : Task
    {
        Unsafe.As<Frame>(frame).Task = task;
        return task;
    }

    static Task Task(Continuation link) => link == null ? System.Threading.Tasks.Task.CompletedTask : For(link, CreateRuntimeAsyncTask(ref t_runtimeAsyncAwaitState));
    static Task<T> TaskOf<T>(T result, Continuation link) => link == null ? System.Threading.Tasks.Task.FromResult(result) : For(link, CreateRuntimeAsyncTask<T>(ref t_runtimeAsyncAwaitState));
    static ValueTask ValueTask(Continuation link) => link == null ? default : new(For(link, CreateRuntimeAsyncTask(ref t_runtimeAsyncAwaitState)));
    static ValueTask<T> ValueTaskOf<T>(T result, Continuation link) => link == null ? new(result) : new(For(link, CreateRuntimeAsyncTask<T>(ref t_runtimeAsyncAwaitState)));

    static Task FailedTask(Exception error) => TaskFromException(error);
    static Task<T> FailedTaskOf<T>(Exception error) => TaskFromException<T>(error);
    static ValueTask FailedValueTask(Exception error) => new(TaskFromException(error));
    static ValueTask<T> FailedValueTaskOf<T>(Exception error) => new(TaskFromException<T>(error));
}
