using System;
using System.Collections.Generic;

var pets = new Dictionary<string, List<Pet>> { ["home"] = [new Pet("Rex"), new Pet("Tom")] };
pets["home"].Reverse();
Console.WriteLine(string.Join(", ", pets["home"]));

record Pet(string Name);
