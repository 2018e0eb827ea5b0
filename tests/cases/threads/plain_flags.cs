// A loop that waits for a bool sees it change, though the field is not volatile. .NET does not promise that, and
// programs rely on it.
// Claret's own: on dotnet, a loop that waits for a field that is not volatile may never end.
using System;
using System.Threading;

class Program
{
    static bool stopsAll;
    bool stops;

    static void Main()
    {
        var program = new Program();
        long turns = 0;
        var onStatic = new Thread(() => { while (!stopsAll) turns++; });
        var onField = new Thread(() => { while (!program.stops) { } });
        onStatic.Start();
        onField.Start();
        Thread.Sleep(200);
        stopsAll = program.stops = true;
        onStatic.Join();
        onField.Join();
        Console.WriteLine("both have stopped");
    }
}
