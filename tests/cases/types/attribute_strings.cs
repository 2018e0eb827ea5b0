// Strings in attributes and constants that are not well-formed UTF-16, or are unusual in other ways.
using System;
using System.Linq;
using System.Reflection;

[AttributeUsage(AttributeTargets.All, AllowMultiple = true)]
class NoteAttribute : Attribute
{
    public NoteAttribute(string text) => Text = text;
    public NoteAttribute(object boxed, params string[] more) => Text = boxed + string.Concat(more);
    public string Text;
    public object Named { get => Text; set => Text = (string)value; }
}

[Note("a\ud800b"), Note("\udc00"), Note("\udc00\ud800"), Note("\ud83d\ude00"), Note("x\ud83d"), Note("nul\0inside"), Note(""), Note("\ufffe\uffff")]
[Note("", Text = "field\udfff"), Note("", Named = "boxed\ud800"), Note((object)"\ud801", "\udc01", null, "é")]
class Subject
{
    public const string Constant = "c\ud800";
    public static void Method(string text = "d\udc00") { }
}

static class Program
{
    static string Units(object text) => string.Join(" ", ((string)text).Select(unit => ((int)unit).ToString("x")));

    static void Main()
    {
        foreach (var note in typeof(Subject).GetCustomAttributes<NoteAttribute>())
            Console.WriteLine(Units(note.Text));
        foreach (var data in typeof(Subject).GetCustomAttributesData())
            Console.WriteLine(Units(data.ConstructorArguments[0].Value) + " | " + string.Concat(data.NamedArguments.Select(named => Units(named.TypedValue.Value))));
        Console.WriteLine(Units(typeof(Subject).GetField("Constant").GetRawConstantValue()));
        Console.WriteLine(Units(typeof(Subject).GetMethod("Method").GetParameters()[0].DefaultValue));
    }
}
