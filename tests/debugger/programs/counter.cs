// `dotnet watch` edits it while it runs.
var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
var app = builder.Build();
var counter = new Counter();
app.MapGet("/add", counter.Add);
app.MapGet("/show", counter.Show);
app.MapGet("/runtime", () => File.ReadAllText("/proc/self/comm"));
app.Start();
Console.WriteLine($"at {app.Urls.First()}");
app.WaitForShutdown();

class Counter
{
    int count;

    public int Add() => ++count;

    public string Show() => $"count {count}";
}
