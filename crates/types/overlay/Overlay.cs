// The parts of .NET Framework's mscorlib that .NET 10 lacks. After a change, run scripts/overlay.
using System;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Security.Policy;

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
}

namespace Claret
{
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
