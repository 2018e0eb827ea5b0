public static class Lib
{
    public static int Answer() => 0x12345678;
}
