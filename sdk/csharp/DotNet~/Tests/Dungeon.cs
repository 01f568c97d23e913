using System;
using System.Collections.Generic;
using System.Linq;
using Tickshard;
using static Stage;

/// <summary>Plays the example dungeon, whose rules have named fields.</summary>
internal static class Dungeon
{
    public const uint Hero = 1, Chest = 2;

    public static void Fields()
    {
        using var ada = new Client(Ask("dungeon"));
        ArenaConnection room = ada.Room;
        Check(!room.RoomField("map").Exists && room.Ready());
        ArenaEntity first = ada.AwaitHero(0);
        Check(ada.Told.IsSupersetOf(new[] { "room map [S..c#.c]", "room chests_left 2", "entity name Åda", "entity bag [axe]" }));
        FieldValue map = room.RoomField("map"), bag = room.Field(first, "bag");
        Check(room.Field(first, "name").Text == "Åda" && room.Field(first, "look").Rotation == System.Numerics.Quaternion.Identity);
        Check(room.FieldNames(Hero).SequenceEqual(new[] { "name", "bag", "torch", "look" }) && room.FieldNames(Chest).Length == 0);
        Check(!room.Field(first, "map").Exists && !room.Field(default, "name").Exists && !room.RoomField(new string('é', 999)).Exists);
        Check(Throws<InvalidOperationException>(() => _ = map.Number).Message.Contains("List, and not Number"));
        Check(Throws<TickshardException>(() => room.RoomField("map\0")).Status == Status.Invalid);
        Check(Throws<TickshardException>(() => room.RoomField(null!)).Status == Status.Invalid);
        // A torch is sent in thousandths, so only interpolation gives a number between two of those.
        Until(() => room.Field(ada.AwaitHero(0), "torch").Number * 1000 % 1 is > 0.1 and < 0.9, room);

        ada.Way[0] = 2;
        Until(() => ada.Told.IsSupersetOf(new[] { "entity bag [axe, ruby]", "room found {ruby: 1}", "room chests_left 1" }), room);
        FieldValue found = room.RoomField("found");
        Check(found["ruby"].Integer == 1 && !found["rub"].Exists && found.Map.Keys.Single() == "ruby");
        Until(() => ada.AwaitHero(0).Position.X > 1, room);
        ArenaEntity now = ada.AwaitHero(0);
        Rotation look = room.Field(now, "look").Rotation;
        Check(Near(look.Y, 0.707f) && Near(look.W, 0.707f) && room.Field(now, "bag")[1].Text == "ruby");
        Check(room.Field(first, "torch").Number > room.Field(now, "torch").Number + 0.005);

        using var again = new Client(Ask("token 0"));
        Check(again.Room.Field(again.AwaitHero(0), "bag").ToString() == "[axe, ruby]");
        // A value is a copy, which outlasts later reads and its connection.
        room.Dispose();
        Check(map[0].Text == "S..c#.c" && bag.List.Single().Text == "axe");
    }

    public static void Guests()
    {
        using var ada = new Client(Ask("dungeon"));
        Check(ada.Room.Ready() && !ada.Room.IsSpectator);
        ada.AwaitHero(0);

        using var watcher = new Client(Ask("spectator 0"));
        Check(watcher.Room.IsSpectator && watcher.Room.Ready());
        ArenaEntity followed = watcher.AwaitHero(0, ada.Room);
        Check(watcher.Room.Own?.Id == followed.Id && watcher.Room.Field(followed, "bag")[0].Text == "axe");
        Check(watcher.Room.SendCommand(default) == null);

        using var ben = new Client(Ask($"newcomer {Big} Ben"));
        Check(ben.Room.Ready());
        ArenaEntity other = ben.AwaitHero(0, ada.Room, watcher.Room);
        Check(ben.Room.Field(other, "name").Text == "Åda" && !ben.Room.Field(other, "bag").Exists);

        Ask("newcomer 3 Cy 1");
        string[] news = { $"seat 1 to {Big} False", "seat 1 is Joining", "seat 1 to 3 True", "entity name Cy" };
        Until(() => ada.Told.IsSupersetOf(news) && watcher.Told.IsSupersetOf(news), ada.Room, watcher.Room);
        Check(ada.Told.Contains("command due") && !watcher.Told.Contains("command due"));
    }

    /// <summary>A player or a spectator, who writes down what happens.</summary>
    private sealed class Client : IDisposable
    {
        public readonly ArenaConnection Room;
        public readonly HashSet<string> Told = new HashSet<string>();
        /// <summary>The way along x and along z, where 1 stands still.</summary>
        public readonly byte[] Way = { 1, 1 };

        public Client(string token)
        {
            Room = ArenaConnection.Join(token);
            Room.Arrived += () => Told.Add("arrived");
            Room.Seated += e => Told.Add($"seat {e.Seat} to {e.Player.Player} {e.TakesOver}");
            Room.Presence += e => Told.Add($"seat {e.Seat} is {e.Presence}");
            Room.Changed += e =>
            {
                Check(e.Is(e.Field) && !e.Is(e.Field + "s") && !e.Is(""));
                Told.Add($"{(e.Entity == null ? "room" : "entity")} {e.Field} {e.Value}");
            };
            Room.CommandDue += () =>
            {
                Told.Add("command due");
                Room.SendCommand(Way);
            };
        }

        /// <summary>The hero of a seat as it is drawn. The others are polled while this client waits for it.</summary>
        public ArenaEntity AwaitHero(int seat, params Connection[] others)
        {
            IEnumerable<ArenaEntity> Heroes() => Room.Entities.ToArray().Where(entity => entity.Kind == Hero && entity.Owner == seat);
            Until(() => Told.Contains("arrived") && Heroes().Any(), others.Append(Room).ToArray());
            return Heroes().Single();
        }

        public void Dispose() => Room.Dispose();
    }
}
