using System;
using System.Collections.Generic;
using System.Linq;
using Tickshard;
using static Stage;

internal static class Lockstep
{
    private const uint Step = 1, Forbidden = 9;

    public static void Match()
    {
        Ask("server");
        Client[] all = new[] { Ask($"room quick 1 {Big} 3"), Ask("token 1"), Ask("token 2"), Ask("spectator") }
            .Select(token => new Client(LockstepConnection.Join(token, "1.0"))).ToArray();
        LockstepConnection[] rooms = all.Select(it => it.Room).ToArray();
        (Client first, LockstepConnection me) = (all[0], rooms[0]);

        Check(me.SendInput(Step, default) == null && me.Ready(Bytes("axe")) && !rooms[3].Ready());
        rooms[1].SetLoaded(40);
        Until(() => first.Told.IsSupersetOf(new[] { "lobby 100 40 0", "loadout 0 axe" }), rooms);
        Check(rooms[1].Ready(Bytes("bow")) && rooms[2].Ready());
        me.MostFramesPerPoll = 0;
        Until(() => me.FramesBehind > 2, rooms);
        Check(first.Frames == 0 && me.FastForward(2) == 2 && first.Frames == 2);
        me.MostFramesPerPoll = int.MaxValue;

        Actor monster = Enumerable.Range(0, 5).Select(id => Actor.Monster((uint)id)).First(me.Hosts);
        Check(me.SendInput(Step, Bytes("go")) == 0 && me.SendInput(Step, Bytes("no"), monster, replaceable: true) == 1);
        me.SendInput(Step, Bytes("up"), monster, replaceable: true);
        Until(() => me.SettledInputs == 3, rooms);
        Check(first.Told.Contains("skipped 1 Superseded") && me.Signal?.RoundTrip > TimeSpan.Zero);
        uint last = all.Max(it => it.Frames) + 60;
        Array.ForEach(all, it => it.LastFrame = last);
        Until(() => all.All(it => it.End != null), rooms);
        Check(Ask("desync").Contains("fedcba9876543210") && Ask("desync").Contains($"{Big}"));

        Client whole = Replay(Ask("replay 100")), cut = Replay(Ask("replay 80"));
        Check(cut.End == EndReason.Damaged && cut.Room.DamagedAt > 0 && cut.Frames < whole.Frames);
        Check(whole.Room is { DamagedAt: null, Seat: null, Signal: null } && rooms[3].Seat == null && rooms[1].Seat == 1);
        string[] happened = { "start 0:axe 1:bow 2:", "seat 0 by 0: 1 go", $"{monster} by 0: 1 up", "Majority won, but for 2" };
        Check(happened.All(whole.Played.Contains) && whole.Played.Count(it => it.StartsWith("monsters")) >= 5);
        foreach (Client client in all.Append(whole))
        {
            Check(client.End == EndReason.Finished && client.Sum == whole.Sum && client.Played.SequenceEqual(whole.Played));
            Check(client.Told.Contains($"joined 1.0 at 120 Hz, 5 groups, with {Big}"));
        }
    }

    public static void Hosts()
    {
        Ask("server");
        var me = new Client(LockstepConnection.Join(Ask($"room quick 1 {Big}"), "1.0"));
        var mate = new Client(LockstepConnection.Join(Ask("token 1"), "1.0"));
        Check(me.Room.Ready() && mate.Room.Ready());
        Until(() => me.Frames > 0 && mate.Frames > 0, me.Room, mate.Room);
        Check(mate.Room.Hosts(Actor.Seat(1)) && !me.Room.Hosts(Actor.Seat(1)) && mate.Room.Leave());
        Until(() => mate.End == EndReason.Left && me.Room.Hosts(Actor.Seat(1)), me.Room, mate.Room);
        Check(me.Played.Contains("seat 1 is Left") && me.Played.Contains("character 1 to 0"));
        me.Room.SendInput(Forbidden, default, Actor.Seat(1));
        me.Room.SendInput(Step, Bytes("go"), Actor.Seat(1));
        Until(() => me.Played.Contains("seat 1 by 0: 1 go") && me.Told.Contains("skipped 0 KindNotAllowed"), me.Room);

        var again = new Client(LockstepConnection.Join(Ask("token 0"), "1.0"));
        Until(() => again.Played.Contains("seat 1 by 0: 1 go") && me.End == EndReason.Replaced, again.Room, me.Room);
    }

    private static Client Replay(string path)
    {
        var client = new Client(LockstepConnection.Replay(path));
        Check(client.Room.FastForward(int.MaxValue) == client.Frames && client.End != null);
        return client;
    }

    /// <summary>A game that writes down what happens. Seat 2 gets everything wrong.</summary>
    private sealed class Client
    {
        public readonly LockstepConnection Room;
        public readonly HashSet<string> Told = new HashSet<string>();
        public readonly List<string> Played = new List<string>();
        public uint Frames, LastFrame;
        public ulong Sum;
        public EndReason? End;

        public Client(LockstepConnection room)
        {
            Room = room;
            room.Joined += e => Told.Add($"joined {e.GameVersion} at {e.FrameHz} Hz, {e.MonsterGroups} groups, with {e.Seats[1].Player}");
            room.Lobby += e => Told.Add($"lobby {string.Join(" ", e.Seats.ToArray().Select(it => it.Percent))}");
            room.Loadout += e => Told.Add($"loadout {e.Seat} {Text(e.Payload)}");
            room.InputSkipped += e => Told.Add($"skipped {e.Input} {e.Why}");
            room.Ended += e => End = e.Reason;
            room.FrameDue += Run;
        }

        private static string Describe(FrameEvent e) => e.Kind switch
        {
            FrameEventKind.Start => Describe(e.Start.Loadouts),
            FrameEventKind.Presence => $"seat {e.Presence.Seat} is {e.Presence.Presence}",
            FrameEventKind.CharacterHost => $"character {e.CharacterHost.Seat} to {e.CharacterHost.Host}",
            FrameEventKind.MonsterHost => $"monsters {e.MonsterHost.Group} to {e.MonsterHost.Host}",
            _ => $"{e.Verdict.Agreement} {Text(e.Verdict.Result)}, but for {e.Verdict.Dissenters[0]}",
        };

        private static string Describe(LoadoutList loadouts)
        {
            string text = "start";
            foreach (Loadout it in loadouts)
            {
                text += $" {it.Seat}:{Text(it.Payload)}";
            }
            return text;
        }

        private void Run(Frame frame)
        {
            Check(frame.Index == ++Frames && frame.Time.Ticks == Frames * 1_000_000L / 120 * 10 && frame.Step.Ticks / 100 == 833);
            Sum = Sum * 31 + frame.Seed;
            foreach (FrameEvent e in frame.Events)
            {
                Played.Add(Describe(e));
            }
            foreach (FrameInput input in frame.Inputs)
            {
                Played.Add($"{input.Actor} by {input.Sender}: {input.Kind} {Text(input.Data)}");
            }
            bool wrong = Room.Seat == 2;
            if (frame.Checked)
            {
                Room.ReportFact(7, wrong ? Big : 1);
                Room.ReportChecksum(wrong ? 0xfedcba9876543210 : Sum);
            }
            if (frame.Index == LastFrame)
            {
                Check(Room.ReportEnd(Bytes(wrong ? "tie" : "won")) == (Room.Seat != null));
            }
        }
    }
}
