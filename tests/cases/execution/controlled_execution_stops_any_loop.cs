// Claret's own: on Linux, dotnet aborts neither a wait nor, reliably, a loop that makes no calls.
using System;
using System.Runtime;
using System.Threading;

long turns = 0;
Action[] bodies =
[
    () => Thread.Sleep(Timeout.Infinite),
    () => { while (true) turns++; },
    () => { try { while (true) turns++; } finally { Console.WriteLine("finally"); } },
];
foreach (Action body in bodies)
{
    try { ControlledExecution.Run(body, new CancellationTokenSource(300).Token); }
    catch (OperationCanceledException) { Console.WriteLine("cancelled"); }
}
