// A program with a leak and a slow call site, for the walk-through in docs/inspector.md. It runs until it is stopped.
using System;
using System.Threading;

IDiscount[] discounts = [new None(), new Percent(), new Coupon(), new Bulk(), new Staff(), new Sale()];
Console.WriteLine($"process {Environment.ProcessId}");
while (true)
{
    new Basket().Checkout(discounts);
    Thread.Sleep(1);
}

static class Prices
{
    public static event Action Changed;

    public static int Total(IDiscount[] discounts, int price)
    {
        foreach (var discount in discounts) price = discount.Apply(price);
        return price;
    }
}

class Basket
{
    readonly byte[] picture = new byte[10_000];
    int total;

    public Basket() => Prices.Changed += () => total = 0;

    public void Checkout(IDiscount[] discounts) => total = Prices.Total(discounts, picture.Length);
}

interface IDiscount { int Apply(int price); }
class None : IDiscount { public int Apply(int price) => price; }
class Percent : IDiscount { public int Apply(int price) => price * 9 / 10; }
class Coupon : IDiscount { public int Apply(int price) => price - 5; }
class Bulk : IDiscount { public int Apply(int price) => price > 100 ? price - 10 : price; }
class Staff : IDiscount { public int Apply(int price) => price / 2; }
class Sale : IDiscount { public int Apply(int price) => price - price / 4; }
