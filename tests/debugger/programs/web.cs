using System;
using System.Linq;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Mvc;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
builder.Services.AddControllers();
var app = builder.Build();
app.MapControllers();
app.Start();
Console.WriteLine(app.Urls.First());
app.WaitForShutdown();

[ApiController]
public class Orders : ControllerBase
{
    static async Task<int> Stock(int id)
    { // stock opens
        await Task.Delay(1); // stock awaits
        return id * 2; // stock returns
    }

    [HttpGet("/orders/{id}")]
    public async Task<int> Get(int id)
    {
        int count = await Stock(id); // asks
        count += Request.Method == "GET" ? 1 : 0; // counted
        Response.Headers.ETag = $"{count}"; // answers
        return count;
    }

    [HttpGet("/broken")]
    public int Broken() => throw new ArithmeticException("broken"); // action throws
}
