using System;

public class Plugin : MarshalByRefObject, IPlugin
{
    static int lines;

    static int Forever(int depth) => Forever(depth + 1) + 1;

#if SHOUT
    public string Answer(string line) => $"{++lines}: {line.ToUpperInvariant()}";
#else
    public string Answer(string line) => $"{++lines}: {(line == "recurse" ? Forever(0) : line)}";
#endif
}
