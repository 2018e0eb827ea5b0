System.Console.WriteLine(System.Text.Json.JsonSerializer.Serialize(new[] { 1, 2 }));
if (args is ["serve"]) System.Threading.Thread.Sleep(-1);
if (args is ["crash"]) throw new System.Exception();
