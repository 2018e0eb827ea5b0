using System;
using System.Collections.Generic;
using System.Linq;

public static class Plugin
{
    record struct Item(int Number);

    static bool Accepts(Exception exception) => exception.Message == "thrown";

    static int Step(int number) => number % 7;

    public static string Run()
    {
        var items = new List<Item>();
        for (int number = 0; number < 5; number++) items.Add(new Item(number));
        long total = 0;
        for (int turn = 0; turn < 200_000; turn++) total += Step(turn);
        string caught;
        try { throw new InvalidOperationException("thrown"); }
        catch (Exception exception) when (Accepts(exception)) { caught = exception.TargetSite.Name; }
        var pair = Lib.Next();
        return $"{items.Sum(item => item.Number)} {total} {caught} call {pair.First} size {pair.Second}";
    }
}
