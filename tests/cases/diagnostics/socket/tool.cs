// Speaks the Diagnostic IPC Protocol.
using System;
using System.IO;
using System.Linq;
using System.Net.Sockets;
using System.Text;

Stream Connect(byte[] bytes)
{
    var socket = new Socket(AddressFamily.Unix, SocketType.Stream, ProtocolType.Unspecified) { ReceiveTimeout = 60_000 };
    socket.Connect(new UnixDomainSocketEndPoint(args[0]));
    socket.Send(bytes);
    return new NetworkStream(socket, true);
}

byte[] Bytes(params object[] fields) => fields.SelectMany(field => field switch
{
    string text => Bytes(text.Length + 1, Encoding.Unicode.GetBytes(text + '\0')),
    int number => BitConverter.GetBytes(number),
    long number => BitConverter.GetBytes(number),
    _ => (byte[])field,
}).ToArray();

byte[] Message(byte set, byte command, params object[] fields) =>
    [.. "DOTNET_IPC_V1\0"u8, .. BitConverter.GetBytes((short)(20 + Bytes(fields).Length)), set, command, 0, 0, .. Bytes(fields)];

BinaryReader Ask(byte[] message, out bool succeeded)
{
    var reader = new BinaryReader(Connect(message));
    succeeded = reader.ReadBytes(20)[17] == 0;
    return reader;
}

string Text(BinaryReader reader) => Encoding.Unicode.GetString(reader.ReadBytes(2 * reader.ReadInt32())).TrimEnd('\0');
bool Has(MemoryStream trace, string text) => trace.ToArray().AsSpan().IndexOf(Encoding.Unicode.GetBytes(text)) >= 0;

void Refused(string what, byte[] message)
{
    var reader = Ask(message, out bool succeeded);
    Console.WriteLine($"{what}: {succeeded}, {reader.ReadInt32():x}");
}

Refused("other magic", new byte[20].Select((_, index) => (byte)(index == 14 ? 20 : 0)).ToArray());
Refused("unknown command", Message(9, 9));
Refused("too few providers", Message(2, 2, 10, 1, 5));
Connect("DOTNET"u8.ToArray()).Dispose();

var info = Ask(Message(4, 4), out _);
Console.WriteLine($"its process: {info.ReadInt64() == long.Parse(args[1])}");
info.ReadBytes(16);
Console.WriteLine($"{Text(info).EndsWith("target.dll")} {Text(info)} {Text(info)} {Text(info)} {Text(info).Split('.')[0]}");
Console.WriteLine($"set a variable: {Ask(Message(4, 3, "GIVEN", "by a tool"), out _).ReadInt32()}");

var session = Ask(Message(2, 2, 10, 1, 2, -1L, 5, "Shop", "item=\"cup;saucer\"", 0L, 4, "Microsoft-DotNETCore-SampleProfiler", 0), out _);
long id = session.ReadInt64();
var trace = new MemoryStream();
while (!Has(trace, "sold a cup;saucer") || !Has(trace, "SampleProfiler")) trace.Write(session.ReadBytes(256));
var stopping = new BinaryReader(Connect(Message(2, 1, id)));
session.BaseStream.CopyTo(trace);
stopping.ReadBytes(20);
Console.WriteLine($"stopped: {stopping.ReadInt64() == id}; {Encoding.ASCII.GetString(trace.ToArray(), 0, 8)}; ends: {trace.ToArray()[^1]}");
Console.WriteLine($"names a method: {Has(trace, "KeepSelling")}; and a module: {Has(trace, "target.dll")}");
