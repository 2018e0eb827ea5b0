// Declares the internals of .NET 11's CoreLib that the classes beside this folder use, so that they can be compiled.
using System.Threading;
using System.Threading.Tasks;

namespace System.Runtime.CompilerServices
{
    public enum ContinuationFlags { ContinueOnThreadPool = 1 }

    public unsafe struct ResumeInfo
    {
        public delegate*<Continuation, ref byte, Continuation> Resume;
        public void* DiagnosticIP;
    }

    public unsafe class Continuation
    {
        public Continuation Next;
        public ResumeInfo* ResumeInfo;
        public ContinuationFlags Flags;
        public int State;
    }

    public static unsafe class AsyncHelpers
    {
        public ref struct RuntimeAsyncStackState { }

        public struct RuntimeAsyncAwaitState
        {
            public extern void Push(RuntimeAsyncStackState* state);
            public extern void Pop();
        }

        public static RuntimeAsyncAwaitState t_runtimeAsyncAwaitState;

        public static extern Task CreateRuntimeAsyncTask(ref RuntimeAsyncAwaitState state);
        public static extern Task<T> CreateRuntimeAsyncTask<T>(ref RuntimeAsyncAwaitState state);
        public static extern Task TaskFromException(Exception error);
        public static extern Task<T> TaskFromException<T>(Exception error);
        public static extern void FinishSuspensionNoContinuationContext(
            ref ExecutionContext flow, bool resumed, ExecutionContext callersFlow, SynchronizationContext callersContext);
        public static extern void FinishSuspensionWithContinuationContext(ref object context, ref ContinuationFlags flags,
            ref ExecutionContext flow, bool resumed, ExecutionContext callersFlow, SynchronizationContext callersContext);
    }
}

namespace System.StubHelpers
{
    public abstract class CleanupWorkListElement
    {
        protected abstract void DestroyCore();
        public static extern void AddToCleanupList(ref CleanupWorkListElement list, CleanupWorkListElement element);
    }
}
