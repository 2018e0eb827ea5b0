using System;
using System.Linq;
using System.Threading;

// Forty threads are alive at once, and each holds 5 MB.
using var together = new Barrier(40);
long total = 0;
var threads = Enumerable.Range(0, 40).Select(_ => new Thread(() =>
{
    var data = Enumerable.Range(0, 5000).Select(_ => new byte[1000]).ToList();
    together.SignalAndWait();
    Interlocked.Add(ref total, data.Sum(buffer => buffer.Length));
})).ToList();
threads.ForEach(thread => thread.Start());
threads.ForEach(thread => thread.Join());
Console.WriteLine(total);
