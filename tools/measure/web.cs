// A minimal API that answers with JSON. It prints its address once it is listening.
using System;
using System.Linq;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

var builder = WebApplication.CreateBuilder(args);
builder.Logging.ClearProviders();
var app = builder.Build();
app.MapGet("/item/{id}", (int id) => new Item(id, $"item {id}", Enumerable.Range(0, 10).ToArray()));
app.Urls.Add("http://127.0.0.1:0");
app.Start();
Console.WriteLine(app.Urls.First());
app.WaitForShutdown();

record Item(int Id, string Name, int[] Parts);
