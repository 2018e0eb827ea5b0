System.Console.WriteLine($"{Lib.Answer():x} {System.Text.Json.JsonSerializer.Serialize(new[] { 1, 2 })}");
