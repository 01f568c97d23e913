using System;
using System.Collections.Generic;
using System.Linq;
using Tickshard;
using static Stage;

/// <summary>Plays the demo's capture the flag.</summary>
internal static class Arenas
{
    private const uint Fighter = 1, Flag = 2, Shot = 1;
    private const int Alive = 0;
    private const byte Rifle = 1, Grab = 3, VoteToEnd = 4;

    public static void Match()
    {
        Ask("server");
        using ArenaConnection me = ArenaConnection.Join(Ask($"room arena {Big} 2"), "1.0");
        using ArenaConnection mate = ArenaConnection.Join(Ask("token 1"), "1.0");
        var told = new HashSet<string>();
        byte[] controls = Array.Empty<byte>();
        me.Joined += e => told.Add($"joined {e.Rules} {e.RulesVersion} at {e.TickHz} Hz with {e.Seats[0].Player}");
        me.Lobby += e => told.Add($"lobby {e.Seats[1].Present} {e.Seats[1].Percent}");
        me.Arrived += () => told.Add("arrived");
        me.Game += e => told.Add($"game {e.Kind} of {e.Data.Length} bytes");
        me.Claim += e => told.Add($"claim {e.Object} {e.Outcome} [{e.Contest}]");
        me.CommandsDropped += e => told.Add($"dropped some: {e.First > 0 && e.Count > 0}");
        me.Presence += e => told.Add($"seat {e.Seat} is {e.Presence}");
        me.Finished += e => told.Add($"finished {Text(e.Result.Slice(2, 8))} stored={e.Stored}");
        me.Ended += e => told.Add($"ended {e.Reason}");
        me.CommandDue += () => me.SendCommand(controls);
        mate.Ended += e => told.Add($"mate ended {e.Reason}");
        void Expect(string line) => Until(() => told.Contains(line), me, mate);

        Check(me.SendCommand(default) == null && me.Own == null && me.Predict(Count) == null && me.Entities.IsEmpty);
        mate.SetLoaded(40);
        Expect($"joined arena 2 at 30 Hz with {Big}");
        Expect("lobby True 40");
        Check(me.Ready(Bytes("C#")) && mate.Ready() && mate.Seat == 1);
        Expect("arrived");
        Until(() => me.Entities.ToArray().Any(it => it is { Kind: Flag, Side: 1, Owner: null }), me, mate);
        uint flag = me.Entities.ToArray().First(it => it is { Kind: Flag, Side: 1 }).Id;

        ulong id = me.SendCommand(new byte[4])!.Value;
        ArenaEntity own = me.Own!.Value, predicted = me.Predict(Count)!.Value;
        Check(own is { Kind: Fighter, Owner: 0, Side: 0 } && own[Alive] == 1 && own.Position.X < 0 && me.RoomTime > TimeSpan.Zero);
        Check(predicted.Id == own.Id && predicted.Position.Y == 4 && me.NextUnsettled + (ulong)predicted[15] == id + 1);
        Throws<IndexOutOfRangeException>(() => _ = own[16]);
        Throws<InvalidOperationException>(() => me.Predict((ref ArenaEntity _, ReadOnlySpan<byte> _) => me.Predict(Count)));
        Check(me.Latest(99999) == null);

        controls = new byte[] { 0, 0, 0, 64, Rifle };
        Until(() => me.NextUnsettled > id && Near(me.Latest(own.Id)!.Value.Facing, 90), me, mate);
        Expect($"game {Shot} of 8 bytes");
        controls = new byte[] { 0, 0, 0, 0, Grab, (byte)flag, 0, 0, 0 };
        Expect($"claim {flag} OutOfReach []");
        Check(Enumerable.Range(0, 100).All(_ => me.SendCommand(default) != null));
        Expect("dropped some: True");
        Check(mate.Leave());
        Expect("mate ended Left");
        Expect("seat 1 is Left");
        controls = new byte[] { 0, 0, 0, 0, VoteToEnd };
        Expect("finished captures stored=True");
        Expect("ended Finished");
    }

    /// <summary>Counts the commands in a spare field, and lifts the entity by the size of the last.</summary>
    private static void Count(ref ArenaEntity own, ReadOnlySpan<byte> command)
    {
        own[15]++;
        own.Position = new Position(own.Position.X, command.Length, own.Position.Z);
    }
}
