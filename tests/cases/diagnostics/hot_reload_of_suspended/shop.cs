// Each version has other variables.
using System.Threading.Tasks;
public static class Shop
{
    public static async Task<string> Waits(Task gate)
    {
#if V1
        long wide = 1L << 40;
        await gate;
        return $"new {wide}";
#else
        string text = "old";
        await gate;
        return text;
#endif
    }
}
