public static class Plugin { public static string Describe() => Lib.Describe(); }
