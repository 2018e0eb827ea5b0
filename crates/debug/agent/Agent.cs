// The part of the debugger that reads values and evaluates expressions. It runs in the program, on a stopped thread.
// This file has what Rust calls. scripts/overlay builds the assembly.
global using System;
global using System.Collections;
global using System.Collections.Generic;
global using System.Diagnostics;
global using System.Linq;
global using System.Reflection;
using System.Threading;

namespace Claret.Debugging;

/// Its message is for the user.
sealed class Refusal(string message) : Exception(message);

static class Agent
{
    /// What has been given a reference since the program stopped. References count from 1.
    static readonly List<Node> Nodes = [];

    /// False once the program's code has run out of time for this request, so that it can be answered from fields alone.
    [ThreadStatic] public static bool RunsCode;

    /// An abort is how the time limit ends an evaluation.
    public static bool IsProgramFault(Exception exception) => exception is not ThreadAbortException;

    static object LiveFrame(Type owner, string[] names, Type[] types, nint[] addresses, bool[] hoisted) =>
        new Frame(owner, names.Select((name, index) => (name, Place.At(types[index], addresses[index]))), hoisted);

    static object AwaitingFrame(Type owner, object box, bool[] hoisted) =>
        new Frame(owner, [("this", Members.Find(Place.Of(box), "StateMachine").AsItsClass())], hoisted);

    static object NoFrame() => new Frame(null, [], []);

    static void AddException(Frame frame, object exception) => frame.Variables.Insert(0, "$exception", Place.Of(exception));

    static int Reference(Node node)
    {
        lock (Nodes)
        {
            Nodes.Add(node);
            return Nodes.Count;
        }
    }

    static Node NodeOf(int reference)
    {
        lock (Nodes) return Nodes.ElementAtOrDefault(reference - 1) ?? throw new Refusal("The program has run since then.");
    }

    static void Reset()
    {
        lock (Nodes) Nodes.Clear();
    }

    static int Locals(Frame frame) => Reference(new Node(frame, () => frame.Variables.Select(each => new Item(each.Key, each.Value, each.Key))));

    static int Statics(Frame frame) => Reference(Node.OfStatics(frame, frame.Owner));

    /// A name, a value, a type, a reference, a number of elements and an expression.
    static string[] Row(Frame frame, Item item)
    {
        object value;
        try
        {
            value = item.Group == null ? item.Place.Value : null;
        }
        catch (Exception error) when (IsProgramFault(error))
        {
            string text = error is Refusal ? $"<{error.Message}>" : $"<threw {TypeNames.Short(error.GetType())}: {error.Message}>";
            return [item.Name, text, TypeNames.Short(item.Place.Type), "0", "0", item.Expression];
        }
        if (item.Group != null) return [item.Name, "", "", $"{Reference(item.Group)}", "0", null];
        var node = Node.OfValue(frame, item, value);
        string type = TypeNames.Short(value?.GetType() ?? item.Place.Type), reference = $"{(node == null ? 0 : Reference(node))}";
        return [item.Name, Formatting.Describe(value), type, reference, $"{node?.Count ?? 0}", item.Expression];
    }

    static string[] Children(int reference, bool named, bool indexed, int start, int count, bool runsCode)
    {
        RunsCode = runsCode;
        var node = NodeOf(reference);
        var items = (indexed ? node.Elements(start, count) : []).Concat(named ? node.Named() : []);
        return items.ToList().SelectMany(item => Row(node.Frame, item)).ToArray();
    }

    static string[] Evaluate(Frame frame, string text)
    {
        RunsCode = true;
        var place = Parser.Evaluate(frame, text);
        // It is read once, and a failure is the request's.
        return Row(frame, new Item(text, place.Settled(), $"({text})"));
    }

    static string[] Assign(int reference, string name, string text)
    {
        RunsCode = true;
        var node = NodeOf(reference);
        var item = node.Child(name) ?? throw new Refusal($"There is no variable '{name}'.");
        item.Place.Value = Conversions.Implicit(Parser.Evaluate(node.Frame, text).Value, item.Place.Type);
        return Row(node.Frame, item);
    }

    static bool Test(Frame frame, string text)
    {
        RunsCode = true;
        return Operators.Truth(Parser.Evaluate(frame, text).Value);
    }

    static string Interpolate(Frame frame, string text)
    {
        RunsCode = true;
        return Formatting.Interpolate(frame, text, quotes: false);
    }

    static string[] Explain(object thrown) => thrown is Exception exception ? [exception.Message, exception.StackTrace] : [$"{thrown}", null];

    static string Complaint(object thrown) => thrown is Refusal refusal ? refusal.Message : $"{thrown.GetType()}: {Explain(thrown)[0]}";
}
