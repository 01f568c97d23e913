using System;
using Tickshard;
using static Stage;

/// <summary>Other ways to a server, servers that talk nonsense, and callers that do.</summary>
internal static class Edges
{
    public static void Transports()
    {
        string server = Ask("server tls"), relay = Ask("relay");
        var secure = new ConnectionOptions { TrustedPem = Ask("authority"), WithoutUdp = true };
        new Visitor(relay, Ticket(Big), new ConnectionOptions { WebSocket = true }).Expect($"placed {Big}").Dispose();
        new Visitor(relay, Ticket(Big), secure).Expect($"placed {Big}").Dispose();
        Check(Ask("openings") == "websocket tls");
        using SceneConnection untrusting = SceneConnection.Connect(server, Ticket(Big), new ConnectionOptions { Tls = true });
        string? why = null;
        untrusting.Closed += e => why = e.Detail;
        Until(() => why != null, untrusting);
        Check(why!.Contains("certificate") && why.Contains("WithoutTls"));
        var both = new ConnectionOptions { Tls = true, WithoutTls = true };
        Check(Throws<TickshardException>(() => SceneConnection.Connect(server, Ticket(Big), both)).Message.Contains("without_tls"));

        using LockstepConnection lockstep = LockstepConnection.Join(Ask("room quick 1"), "1.0", secure);
        using ArenaConnection arena = ArenaConnection.Join(Ask("room arena 2"), "1.0", secure);
        int joined = 0;
        lockstep.Joined += _ => joined++;
        arena.Joined += _ => joined++;
        Until(() => joined == 2, lockstep, arena);
        Check(lockstep.Signal?.OnStream == true && arena.Signal.OnStream);
    }

    public static void Garbage()
    {
        TimeSpan longest = TimeSpan.Zero;
        for (string server; (server = Ask("garbled_scene")) != "";)
        {
            using Visitor me = new Visitor(server, Login.Development(1, 1)).Expect("closed Malformed from the server");
            longest = me.Scene.ServerTime ?? longest;
        }
        Check(longest.TotalDays > 1e7);

        var options = new ConnectionOptions { WithoutUdp = true };
        for (string token; (token = Ask("garbled_room")) != "";)
        {
            using LockstepConnection lockstep = LockstepConnection.Join(token, "", options);
            using ArenaConnection arena = ArenaConnection.Join(token, "", options);
            var ends = new EndReason?[2];
            lockstep.Ended += e => ends[0] = e.Reason;
            arena.Ended += e => ends[1] = e.Reason;
            Until(() => ends[0] != null && ends[1] != null, lockstep, arena);
            Check(ends[0] == EndReason.Malformed && ends[1] == EndReason.Malformed);
        }
    }

    public static void Misuse()
    {
        string server = Ask("server");
        Fails(Status.Invalid, "`server` is null", () => SceneConnection.Connect(null!, Login.Development(1, 1)));
        Fails(Status.Invalid, "`login` is null", () => SceneConnection.Connect(server, null!));
        Fails(Status.Invalid, "NUL", () => SceneConnection.Connect(server, Login.Ticket("a\0b")));
        Fails(Status.Io, "refused", () => SceneConnection.Connect(Ask("deaf"), Login.Development(1, 1)));
        Fails(Status.Invalid, "not a seat token", () => ArenaConnection.Join("no token"));
        Fails(Status.Invalid, "not a tickshard replay", () => LockstepConnection.Replay("config.toml"));

        using Visitor me = new Visitor(server, Ticket(1)).Expect("arrived");
        Fails(Status.TooLarge, "4096", () => me.Scene.Send(Audience.View, 1, new byte[4097]));
        Fails(Status.TooLarge, "32", () => me.Scene.ReportMove(default, 0, new Position[33]));
        Fails(Status.Invalid, "Audience", () => me.Scene.Send(default, 1, default));
        Fails(Status.Invalid, "DestinationKind", () => me.Scene.Transfer(default));
        Fails(Status.Invalid, "AttributeKind", () => me.Scene.SetProfile(new Profile { ["a"] = default }));
        Fails(Status.Invalid, "SearchKind", () => me.Scene.Search(default));
        Fails(Status.Invalid, "`value.value` is null", () => me.Scene.Search(Search.Queue("duel", ("mode", null!))));
        Fails(Status.Invalid, "`code` is null", () => me.Scene.JoinTeam(null!));
        Fails(Status.TooLarge, "2048", () => me.Scene.ListRooms(new string('a', 2048)));
        for (uint number = 1; number <= 8; number++)
        {
            Check(me.Scene.LeaveTeam() == number);
        }
        Check(me.Scene.LeaveTeam() == null);
        int sent = 0;
        while (me.Scene.Send(Audience.View, 1, new byte[4096]))
        {
            Check(++sent < 100);
        }
        Check(sent > 10);

        using LockstepConnection room = LockstepConnection.Join(Ask("room quick 2"), "1.0");
        Fails(Status.Invalid, "0 to 100", () => room.SetLoaded(-1));
        Fails(Status.Invalid, "no seat", () => room.Hosts(Actor.Seat(-1)));
        room.Ready();
        room.FrameDue += frame => _ = frame.Events[0].Verdict;
        Throws<InvalidOperationException>(() => Until(() => false, room));
        Throws<IndexOutOfRangeException>(() => Until(() => false, room));
    }

    private static void Fails(Status status, string words, Action call)
    {
        TickshardException error = Throws<TickshardException>(call);
        Check(error.Status == status && error.Message.Contains(words));
    }
}
