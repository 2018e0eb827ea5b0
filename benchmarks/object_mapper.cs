// Copies objects to rows of text and back by reflection, as data-access libraries do.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Reflection;

var mapper = new Mapper(typeof(Order));
long sum = 0;
for (int i = 0; i < 1_000_000; i++)
{
    var order = new Order { Number = i, Customer = "customer " + i % 100, Price = i % 1000 / 4m, State = (State)(i % 3) };
    var copy = (Order)mapper.Read(mapper.Write(order));
    sum += copy.Number + copy.Customer.Length + (long)copy.Price + (int)copy.State;
}
Console.WriteLine(sum);

enum State { Open, Paid, Shipped }

class Order
{
    public int Number { get; set; }
    public string Customer { get; set; }
    public decimal Price { get; set; }
    public State State { get; set; }
}

class Mapper(Type type)
{
    readonly PropertyInfo[] properties = type.GetProperties();

    public Dictionary<string, string> Write(object value) =>
        properties.ToDictionary(property => property.Name, property => Convert.ToString(property.GetValue(value), CultureInfo.InvariantCulture));

    public object Read(Dictionary<string, string> row)
    {
        object value = Activator.CreateInstance(type);
        foreach (var property in properties)
        {
            var (text, wanted) = (row[property.Name], property.PropertyType);
            property.SetValue(value, wanted.IsEnum ? Enum.Parse(wanted, text) : Convert.ChangeType(text, wanted, CultureInfo.InvariantCulture));
        }
        return value;
    }
}
