public static class Helper { public static string Name => "helper from lib"; }
