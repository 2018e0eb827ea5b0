// target: net48
// A frame that began before the first domain can use any member of a stream's or a file's proxy. Recorded on Mono.
using System;
using System.IO;
using System.Text;

public class Log : TextWriter
{
    public int Letters;
    public int Count { get { return Letters; } }
    public override Encoding Encoding { get { return Encoding.UTF8; } }
    public override void Write(char letter) { Letters++; }
}

public class Factory : MarshalByRefObject
{
    public Log Log() { return new Log(); }
    public StreamReader Reader() { return new StreamReader(new MemoryStream(new byte[] { 65, 10, 66 })); }
    public FileSystemWatcher Watcher() { return new FileSystemWatcher { Filter = "*.far", NotifyFilter = NotifyFilters.Size }; }
}

class Program
{
    static void Main()
    {
        var log = new Log();
        var reader = new StreamReader(new MemoryStream());
        var watcher = new FileSystemWatcher();
        const int Last = 300000;
        for (int i = 0; i <= Last; i++)
        {
            if (i == Last)
            {
                var factory = (Factory)AppDomain.CreateDomain("far").CreateInstanceAndUnwrap(typeof(Factory).Assembly.FullName, "Factory");
                log = factory.Log();
                reader = factory.Reader();
                watcher = factory.Watcher();
            }
            log.Write('a');
            log.Letters += 10;
            int count = log.Count;
            bool isAtEnd = reader.EndOfStream;
            NotifyFilters filters = watcher.NotifyFilter;
            if (i == Last) Console.WriteLine("{0} {1} {2} {3}", count, isAtEnd, filters, reader.ReadLine());
        }
    }
}
