var words = new List<string> { "one", "two" };
Console.WriteLine(words.Count); // prints
