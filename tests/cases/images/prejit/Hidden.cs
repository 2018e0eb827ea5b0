public static class Hidden
{
    public static string Name() => "found by a handler";
}
