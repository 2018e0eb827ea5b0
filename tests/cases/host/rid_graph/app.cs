System.Console.WriteLine(System.IO.Path.GetFileName(System.IO.Path.GetDirectoryName(typeof(Lib).Assembly.Location)));
