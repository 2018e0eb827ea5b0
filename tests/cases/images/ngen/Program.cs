System.Console.WriteLine(Lib.Sum(["a", "bb", "ccc"], (string text) => text.Length));
