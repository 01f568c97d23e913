using System;
using Tickshard;
using static Stage;

internal static class Scenes
{
    public const uint City = 1, Meadow = 2, Peak = 3, GuildHall = 4;
    private const uint NorthGate = 1, Market = 6;

    public static void Sight()
    {
        string server = Ask("server");
        using Visitor watcher = new Visitor(server, Ticket(2, Meadow)).Expect("arrived");
        Profile? seen = null;
        watcher.Scene.Appeared += e =>
        {
            Check(e.Who == Who.Player(Big) && e.Who != Who.Npc(1) && !e.Profile.TryGet("leve", out _));
            Check(e.Profile.TryGet("level", out ProfileAttribute level) && level.Integer == 10);
            seen = e.Profile.ToProfile();
        };

        using Visitor me = new Visitor(server, Login.Ticket("forged")).Expect("refused BadTicket");
        var profile = new Profile("Åsa 猫") { ["gold"] = -(long)Big, ["height"] = 1.75, ["title"] = "baker", ["vip"] = true, ["master"] = Big, ["age"] = (byte)7 };
        me.Scene.LogIn(Ticket(Big, Meadow, profile));
        me.Expect($"placed 9007199254740993 in {Meadow} load=True resumed=False").Expect("arrived");
        Check(me.Placement is { Zone: 1, Map: Meadow, Line: 1, Interest: { Kind: InterestKind.Grid, CellSize: 30, Reach: 2, ViewCap: 30 } });
        watcher.Expect($"appeared player {Big} Åsa 猫 entered=True");
        profile["level"] = 10;
        Check(seen!.Attributes.Count == 7 && seen["master"].Integer == (long)Big);
        foreach ((string key, AttributeValue value) in profile.Attributes)
        {
            Check(seen[key].Equals(value));
        }
        watcher.Do(it => it.SetProfile(new Profile("Bo")));
        me.Expect("changed player 2 Bo battle=False");

        Position here = me.Placement.Position;
        (Position At, float Facing, float Speed) move = default;
        watcher.Scene.Moved += e => move = (e.Motion.Position, e.Motion.Facing, e.Motion.Speed);
        me.Do(it => it.ReportMove(here, 90, new Position[] { new Position(1, 2, 3), new System.Numerics.Vector3(4, 5, 6) }, 5));
        watcher.Expect($"moved player {Big} (1, 2, 3) (4, 5, 6) stopped=False");
        Check(Near(move.At.Z, here.Z) && Near(move.Facing, 90) && move.Speed == 5);
        me.Do(it => it.ReportStop(here, 0));
        watcher.Expect($"moved player {Big}  stopped=True");
        me.Do(it => it.ReportMove(new Position(9999, 0, 0), 0));
        me.Expect("corrected OutOfBounds");

        foreach (Audience audience in new[] { Audience.View, Audience.Scene, Audience.Player(2) })
        {
            me.Do(it => it.Send(audience, 40, Bytes("hi")));
            watcher.Expect($"message [{Big}] 40 hi");
        }
        watcher.Do(it => it.Send(Audience.Player(Big), 41, default));
        me.Expect("message [2] 41 ");
        Ask($"tell {Big} news");
        me.Expect("message [] 1 news");
        me.Expect($"seated {Ask($"room quick {Big}")}");
        watcher.Expect($"changed player {Big} Åsa 猫 battle=True");

        Until(() => me.Scene.RoundTrip != null, me.Scene);
        Check(me.Scene.RoundTrip > TimeSpan.Zero && me.Scene.ServerTime > TimeSpan.Zero);
        me.Scene.LogOut();
        me.Expect("closed LoggedOut");
        Check(!me.Scene.ReportStop(here, 0) && me.Scene.ResumeToken == null);
        watcher.Expect($"left player {Big} exited=True");
    }

    public static void Poses()
    {
        string server = Ask("server");
        using Visitor me = new Visitor(server, Ticket(Big)).Expect("arrived");
        using Visitor watcher = new Visitor(server, Ticket(2)).Expect("arrived");
        SceneConnection scene = watcher.Scene;
        Who who = Who.Player(Big);
        Position start = me.Placement.Position, far = new Position(start.X - 15, 0, start.Z), end = new Position(start.X - 6, 0, start.Z);
        Check(scene.Poses[0] is { Moving: false } first && first.Who == who && Near(first.Position.X, start.X));
        Check(scene.PoseOf(Who.Player(2)) == null && scene.PoseOf(scene.Poses[1].Who)?.Who.IsNpc == true);
        Check(Throws<TickshardException>(() => scene.SetSnapDistance(-1)).Status == Status.Invalid);

        me.Do(walker => walker.ReportMove(start, 0, new[] { far }, 1));
        Until(() => scene.Poses[0].Position.X < start.X - 0.1, scene, me.Scene);
        Check(scene.Poses[0].Moving && Near(scene.Poses[0].Facing, 270) && scene.Poses[0].Position.X > far.X);
        me.Do(walker => walker.ReportMove(start, 0, new[] { end }, 30));
        Until(() => !scene.Poses[0].Moving, scene, me.Scene);
        Check(Near(scene.PoseOf(who)!.Value.Position.X, end.X));

        me.Scene.LogOut();
        me.Expect("closed LoggedOut");
        watcher.Expect($"left {who}");
        Check(scene.PoseOf(who) == null && scene.Poses[0].Who.IsNpc);
    }

    public static void Walls()
    {
        using Visitor me = new Visitor(Ask("server"), Ticket(2)).Expect("arrived");
        // There is a house from z = 43 to 53 here, and players keep 0.8 from it.
        Position front = new Position(14, 0, 40), inside = new Position(15, 0, 48);
        Check(me.Scene.FirstWall(front, inside) == null);
        int faces = 0;
        me.Scene.WallsChanged += e => faces = e.Faces.Length;
        me.Scene.WantWalls();
        Until(() => faces > 80, me.Scene);
        Position slid = me.Scene.Slide(front, inside);
        Check(Near(slid.X, 15) && Near(slid.Z, 42.2f) && me.Scene.FirstWall(front, inside) == 0.375f);
        me.Do(it => it.ReportMove(slid, 0) && it.ReportMove(inside, 0));
        me.Expect("corrected OffMap");
    }

    public static void Transfers()
    {
        string server = Ask("server");
        using Visitor mate = new Visitor(server, Ticket(2)).Expect("arrived");
        using Visitor me = new Visitor(server, Ticket(1)).Expect("arrived");
        Visitor Go(Destination to, string answer, bool team = false)
        {
            me.Do(it => it.Transfer(to, team));
            return me.Expect(answer);
        }
        Go(Destination.Portal(NorthGate), "stays OutOfReach");
        Go(Destination.Scene(Meadow, line: 1000), "stays NotFound");
        Go(Destination.Portal(Market), "jumped to 3").Expect("arrived");
        Ask($"invite 1 {Big}");
        Go(Destination.Guild(GuildHall, Big), $"placed 1 in {GuildHall} load=True").Expect("arrived");
        Go(Destination.Back, $"placed 1 in {City}").Expect("arrived");
        Check(me.Scene.Team == null);
        Ask("team 1 2");
        mate.Expect("team 1 of [1,2] under 1");
        Go(Destination.Scene(Meadow), $"placed 1 in {Meadow}", team: true).Expect("arrived");
        mate.Expect($"placed 2 in {Meadow}");
        Check(me.Scene.Team is { Id: 1, Leader: 1, Members: { Count: 2 } });
        Ask("team 1 3");
        Check(mate.Expect("team 0 of []").Scene.Team == null);
        Go(Destination.Scene(Peak), "casting 00:00:03");
    }

    public static void Resume()
    {
        string server = Ask("server");
        using Visitor me = new Visitor(Ask("relay"), Ticket(Big)).Expect("arrived");
        bool? sent = null;
        me.Scene.Dropped += _ => sent = me.Scene.Send(Audience.View, 1, default);
        Ask("cut");
        me.Expect("dropped Disconnected").Expect($"placed {Big} in {City} load=False resumed=True").Expect("appeared NPC");
        Check(sent == false);
        Check(Throws<TickshardException>(() => me.Scene.Send(Audience.Player(Who.Npc(1).Id), 1, default)).Message.Contains("an NPC's"));
        me.Do(it => it.Send(Who.Npc(999), 1, default));
        me.Expect("refused NotFound");

        using var other = new Visitor(server, Login.Resume(me.Scene.ResumeToken!));
        other.Expect($"placed {Big} in {City} load=True resumed=True");
    }

    public static void Redirect()
    {
        using Visitor me = new Visitor(Ask("server"), Ticket(Big)).Expect("arrived");
        me.Expect($"redirected {Ask("drain")}").Expect($"placed {Big}");
        Ask($"tell {Big} welcome");
        me.Expect("message [] 1 welcome");
        Check(me.Scene.Send(Who.Player(Big), 2, Bytes("bye")));
        me.Scene.LogOut();
        me.Expect($"undelivered to player {Big} 2 bye").Expect("closed LoggedOut");
    }
}
