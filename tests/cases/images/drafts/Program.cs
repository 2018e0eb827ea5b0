using System;
using System.Linq;
using System.Text.Json;
using System.Text.RegularExpressions;
using System.Xml.Linq;

// It calls some thousands of methods.
var order = JsonSerializer.Deserialize<Order>("""{"Item":"tea 250 g","Count":3}""");
var element = XElement.Parse($"<order item='{order.Item}'/>");
Console.WriteLine(JsonSerializer.Serialize(order with { Item = Regex.Match(element.Attributes().Single().Value, @"\d+ g").Value }));

record Order(string Item, int Count);
