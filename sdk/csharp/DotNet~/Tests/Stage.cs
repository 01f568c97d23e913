using System;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text;
using System.Threading;
using Tickshard;

/// <summary>What the tests share. tests/outside/test_csharp.py runs each, and answers what it asks for.</summary>
internal static class Stage
{
    /// <summary>No double holds it.</summary>
    public const ulong Big = 9007199254740993;

    private static void Main(string[] arguments)
    {
        Action test = arguments.Single() switch
        {
            "sight" => Scenes.Sight,
            "poses" => Scenes.Poses,
            "walls" => Scenes.Walls,
            "transfers" => Scenes.Transfers,
            "resume" => Scenes.Resume,
            "redirect" => Scenes.Redirect,
            "queues" => Matchmaking.Queues,
            "teams" => Matchmaking.Teams,
            "listing" => Matchmaking.Listing,
            "lockstep" => Lockstep.Match,
            "hosts" => Lockstep.Hosts,
            "party" => Party.Match,
            "arena" => Arenas.Match,
            "fields" => Dungeon.Fields,
            "guests" => Dungeon.Guests,
            "transports" => Edges.Transports,
            "garbage" => Edges.Garbage,
            "misuse" => Edges.Misuse,
            "handlers" => Lifetimes.Handlers,
            "lifetimes" => Lifetimes.OpeningAndClosing,
            "allocations" => Allocations.SteadyPlay,
            "field_allocations" => Allocations.NamedNumbers,
            _ => throw new ArgumentException("no such test"),
        };
        test();
    }

    /// <summary>Calls a method of the Stage in Python.</summary>
    public static string Ask(string request)
    {
        Console.WriteLine(request);
        return Console.ReadLine()!.Replace('\t', '\n');
    }

    public static void Check(bool condition, [CallerFilePath] string file = "", [CallerLineNumber] int line = 0)
    {
        if (!condition)
        {
            throw new Exception($"the check at {file}:{line} failed");
        }
    }

    public static T Throws<T>(Action call) where T : Exception
    {
        try
        {
            call();
        }
        catch (T expected)
        {
            return expected;
        }
        throw new Exception($"expected {typeof(T).Name}");
    }

    /// <summary>Polls until it is so, for 30 s at most.</summary>
    public static void Until(Func<bool> condition, params Connection[] connections)
    {
        for (var clock = Stopwatch.StartNew(); !condition(); Thread.Sleep(3))
        {
            Check(clock.Elapsed.TotalSeconds < 30);
            Array.ForEach(connections, it => it.Poll());
        }
    }

    public static byte[] Bytes(string text) => Encoding.UTF8.GetBytes(text);

    public static string Text(ReadOnlySpan<byte> bytes) => Encoding.UTF8.GetString(bytes);

    public static bool Near(float left, float right) => Math.Abs(left - right) < 0.06;

    public static Login Ticket(ulong player, uint scene = 0, Profile? profile = null)
    {
        Login login = Login.Ticket(Ask($"ticket {player}"), profile);
        login.Scene = scene;
        return login;
    }
}
