// The parts of .NET Framework's mscorlib that .NET 10 lacks. After a change, run scripts/overlay.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;
using System.Security.Policy;
using System.Text;
using System.Threading;

namespace System
{
    public delegate void CrossAppDomainDelegate();

    public delegate void AppDomainInitializer(string[] args);

    [Serializable]
    public sealed class AppDomainSetup
    {
        [NonSerialized] AppDomainInitializer initializer;

        public string ApplicationBase { get; set; }
        public string PrivateBinPath { get; set; }
        public string ConfigurationFile { get; set; }
        public LoaderOptimization LoaderOptimization { get; set; }
        public AppDomainInitializer AppDomainInitializer { get => initializer; set => initializer = value; }
        public string[] AppDomainInitializerArguments { get; set; }

        // These are only stored. A domain always reads its private assemblies whole, as if they were shadow copies.
        public string ApplicationName { get; set; }
        public string CachePath { get; set; }
        public string DynamicBase { get; set; }
        public string LicenseFile { get; set; }
        public string PrivateBinPathProbe { get; set; }
        public string ShadowCopyDirectories { get; set; }
        public string ShadowCopyFiles { get; set; }
        public string TargetFrameworkName { get; set; }
        public bool DisallowCodeDownload { get; set; }
        public bool DisallowPublisherPolicy { get; set; }

        internal AppDomainSetup Copy() => (AppDomainSetup)MemberwiseClone();
    }
}

namespace System.Runtime.Remoting
{
    public static class RemotingServices
    {
        [MethodImpl(MethodImplOptions.InternalCall)]
        public static extern bool IsTransparentProxy(object proxy);

        public static bool IsObjectOutOfAppDomain(object tp) => IsTransparentProxy(tp);
    }

    [Serializable]
    public class RemotingException : SystemException
    {
        public RemotingException() { }
        public RemotingException(string message) : base(message) { }
        public RemotingException(string message, Exception InnerException) : base(message, InnerException) { }
    }
}

namespace System.Runtime.Remoting.Messaging
{
    // A call of a delegate on the thread pool. The stubs for BeginInvoke and EndInvoke box and unbox its values.
    public class AsyncResult : IAsyncResult
    {
        readonly ManualResetEventSlim completed = new ManualResetEventSlim();
        readonly Delegate target;
        readonly object[] arguments;
        readonly AsyncCallback callback;
        object result;
        ExceptionDispatchInfo failure;
        bool hasEnded;

        AsyncResult(Delegate target, object[] arguments, AsyncCallback callback, object state) =>
            (this.target, this.arguments, this.callback, AsyncState) = (target, arguments, callback, state);

        public virtual object AsyncDelegate => target;
        public virtual object AsyncState { get; }
        public virtual WaitHandle AsyncWaitHandle => completed.WaitHandle;
        public virtual bool CompletedSynchronously => false;
        public virtual bool IsCompleted => completed.IsSet;
        public bool EndInvokeCalled { get => hasEnded; set => hasEnded = value; }

        // Throws unless this is a .NET Framework program.
        [MethodImpl(MethodImplOptions.InternalCall)]
        static extern void CheckPlatform();

        static IAsyncResult Begin(Delegate target, object[] arguments, AsyncCallback callback, object state)
        {
            CheckPlatform();
            if (!target.HasSingleTarget)
                throw new ArgumentException("The delegate must have only one target");
            var call = new AsyncResult(target, arguments, callback, state);
            ThreadPool.QueueUserWorkItem(static call => ((AsyncResult)call).Run(), call);
            return call;
        }

        void Run()
        {
            try
            {
                MethodInfo invoke = target.GetType().GetMethod("Invoke");
                result = invoke.Invoke(target, BindingFlags.DoNotWrapExceptions, null, arguments, null);
            }
            catch (Exception exception)
            {
                failure = ExceptionDispatchInfo.Capture(exception);
            }
            finally
            {
                // Even an aborted call completes.
                completed.Set();
                callback?.Invoke(this);
            }
        }

        static object End(Delegate target, IAsyncResult pending, out object[] arguments)
        {
            CheckPlatform();
            if (pending is not AsyncResult call)
                throw new RemotingException("The async result object is null or of an unexpected type.");
            if (!call.target.Equals(target))
                throw new InvalidOperationException("The IAsyncResult object provided does not match this delegate.");
            if (Interlocked.Exchange(ref call.hasEnded, true))
                throw new InvalidOperationException("EndInvoke can only be called once for each asynchronous operation.");
            call.completed.Wait();
            call.failure?.Throw();
            arguments = call.arguments;
            return call.result;
        }

        // Reflection takes a pointer as an IntPtr, but may give it back wrapped.
        static unsafe IntPtr Address(object boxed) => boxed is Pointer ? (IntPtr)Pointer.Unbox(boxed) : (IntPtr)boxed;
    }
}

namespace Claret
{
    // It makes C's calling convention pass in memory any struct that starts with it.
    [StructLayout(LayoutKind.Sequential, Pack = 1)]
    struct Misaligned
    {
        byte first;
        short second;
    }

    // .NET Framework has every code page. Their assembly is loaded only when one that CoreLib lacks is asked for.
    sealed class CodePages : EncodingProvider
    {
        public override Encoding GetEncoding(int codePage) =>
            codePage is 0 or 1200 or 1201 or 20127 or 28591 or 65000 or 65001 ? null : All().GetEncoding(codePage);

        public override Encoding GetEncoding(string name) =>
            name.Equals("utf-8", StringComparison.OrdinalIgnoreCase) ? null : All().GetEncoding(name);

        public override IEnumerable<EncodingInfo> GetEncodings() => All().GetEncodings();

        [MethodImpl(MethodImplOptions.NoInlining)]
        static EncodingProvider All() => CodePagesEncodingProvider.Instance;
    }

    // A reference to a member that AppDomain lacks means the member here. `this` is then an AppDomain, or a proxy of
    // one, in which case the call goes to its domain first.
    public class AppDomainMembers : MarshalByRefObject
    {
        const string SetupKey = "Claret.Setup";

        public static AppDomain CreateDomain(string friendlyName, Evidence securityInfo) =>
            CreateDomain(friendlyName, securityInfo, null);

        public static AppDomain CreateDomain(string friendlyName, Evidence securityInfo, string appBasePath,
            string appRelativeSearchPath, bool shadowCopyFiles) =>
            CreateDomain(friendlyName, securityInfo, appBasePath, appRelativeSearchPath, shadowCopyFiles, null, null);

        public static AppDomain CreateDomain(string friendlyName, Evidence securityInfo, string appBasePath,
            string appRelativeSearchPath, bool shadowCopyFiles, AppDomainInitializer adInit, string[] adInitArgs) =>
            CreateDomain(friendlyName, securityInfo, new AppDomainSetup
            {
                ApplicationBase = appBasePath,
                PrivateBinPath = appRelativeSearchPath,
                ShadowCopyFiles = shadowCopyFiles ? "true" : null,
                AppDomainInitializer = adInit,
                AppDomainInitializerArguments = adInitArgs,
            });

        public static AppDomain CreateDomain(string friendlyName, Evidence securityInfo, AppDomainSetup info)
        {
            AppDomain domain = AppDomain.CreateDomain(friendlyName);
            if (info != null)
                Unsafe.As<AppDomainMembers>(domain).Configure(info, info.AppDomainInitializer);
            return domain;
        }

        void Configure(AppDomainSetup setup, AppDomainInitializer initializer)
        {
            AppDomain domain = AppDomain.CurrentDomain;
            domain.SetData(SetupKey, setup);
            if (setup.ApplicationBase != null) domain.SetData("APPBASE", setup.ApplicationBase);
            if (setup.PrivateBinPath != null) domain.SetData("PRIVATE_BINPATH", setup.PrivateBinPath);
            if (setup.ConfigurationFile != null) domain.SetData("APP_CONFIG_FILE", setup.ConfigurationFile);
            if (setup.LoaderOptimization != 0) domain.SetData("LOADER_OPTIMIZATION", setup.LoaderOptimization);
            initializer?.Invoke(setup.AppDomainInitializerArguments);
        }

        public AppDomainSetup SetupInformation
        {
            get
            {
                AppDomainSetup setup = (AppContext.GetData(SetupKey) as AppDomainSetup)?.Copy() ?? new AppDomainSetup();
                setup.ApplicationBase = AppContext.BaseDirectory;
                setup.PrivateBinPath = AppDomain.CurrentDomain.RelativeSearchPath;
                setup.ConfigurationFile ??= Assembly.GetEntryAssembly()?.Location is string program ? program + ".config" : null;
                return setup;
            }
        }

        // There is no code access security, so there is no evidence.
        public Evidence Evidence => null;

        public void DoCallBack(CrossAppDomainDelegate callBackDelegate)
        {
            ArgumentNullException.ThrowIfNull(callBackDelegate);
            callBackDelegate();
        }

        public AssemblyBuilder DefineDynamicAssembly(AssemblyName name, AssemblyBuilderAccess access) =>
            AssemblyBuilder.DefineDynamicAssembly(name, access);
    }
}
