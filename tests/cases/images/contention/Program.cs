using System.Linq;

int last = int.Parse(args[0]);
var values = last % 2 == 0 ? Enumerable.Range(1, last).Select(n => (long)n) : Enumerable.Range(1, last).Reverse().Select(n => (long)(double)n);
System.Console.WriteLine(values.Sum() == (long)last * (last + 1) / 2 ? "right" : "wrong");
