using System;
using System.Collections.Generic;
using System.Linq;
using Tickshard;
using static Stage;

/// <summary>Queues, teams that players make, and public and private rooms.</summary>
internal static class Matchmaking
{
    public static void Queues()
    {
        string server = Ask("lobby");
        using var ada = new Player(Ask("relay"), Big);
        using var ben = new Player(server, 2);
        Search inEurope = Search.Queue("duel", ("region", "eu"));

        ada.Refused(Reason.NotFound, ada.Scene.Search(Search.Queue("nowhere")));
        ada.Granted(ada.Scene.Search(Search.Queue("duel", ("region", "亚洲"))));
        ada.Await(EntryState.Waiting);
        Check(ada.Entry is { Id: not 0, Queue: "duel", Room: null, Code: "", AcceptWithin: null, Reason: null });
        ben.Granted(ben.Scene.Search(inEurope));
        ada.Refused(Reason.Busy, ada.Scene.Search(inEurope));
        ada.Granted(ada.Scene.CancelSearch());
        ada.Await(EntryState.Cancelled);
        Check(ada.Entry.Reason == Reason.Cancelled);

        // A request waits for the stream to be resumed.
        bool dropped = false;
        ada.Scene.Dropped += _ => dropped = true;
        Ask("cut");
        Until(() => dropped, ada.Scene);
        ada.Granted(ada.Scene.Search(inEurope));
        ada.Await(EntryState.Accepting);
        ben.Await(EntryState.Accepting);
        Check(ada.Entry.AcceptWithin > TimeSpan.FromSeconds(1));
        ada.Granted(ada.Scene.AcceptMatch());
        ben.Granted(ben.Scene.AcceptMatch());
        Check(ada.AwaitSeat() == ben.AwaitSeat());

        using LockstepConnection room = LockstepConnection.Join(ada.Seat.Token);
        bool joined = false;
        room.Joined += _ => joined = true;
        Until(() => joined, room);
    }

    public static void Teams()
    {
        string server = Ask("lobby");
        using var ada = new Player(server, Big);
        using var ben = new Player(server, 2);
        using var cy = new Player(server, 3);
        ada.Granted(ada.Scene.CreateTeam());
        string code = ada.AwaitTeam(Big, 1).Code!;
        ben.Scene.Invited += e => Check(e.Sender == Big && e.Code == code && ben.Scene.JoinTeam(e.Code) != null);
        ada.Granted(ada.Scene.Invite(2));
        ben.AwaitTeam(Big, 2);
        cy.Refused(Reason.NotFound, cy.Scene.JoinTeam("0000-0000"));
        cy.Granted(cy.Scene.JoinTeam(code));

        ben.Refused(Reason.NotAllowed, ben.Scene.RemoveMember(3));
        ada.Granted(ada.Scene.PassLead(2));
        ben.AwaitTeam(2, 3);
        cy.AwaitTeam(2, 3);
        ben.Granted(ben.Scene.RemoveMember(3));
        Until(() => cy.Scene.Team == null, cy.Scene);
        Check(ada.AwaitTeam(2, 2).Code != code);

        ben.Granted(ben.Scene.Search(Search.Queue("pairs"), team: true));
        ada.Await(EntryState.Waiting);
        ben.Await(EntryState.Waiting);
        Check(ada.Entry.Id == ben.Entry.Id);
        ben.Granted(ben.Scene.LeaveTeam());
        ada.Await(EntryState.Cancelled);
        ada.AwaitTeam(Big, 1);

        Ask("team 3");
        Check(cy.AwaitTeam(3, 1).Code == null);
    }

    public static void Listing()
    {
        const int Page = 20;
        string server = Ask("lobby");
        Player[] players = Enumerable.Range(1, Page + 5).Select(id => new Player(server, (ulong)id)).ToArray();
        ulong[] rooms = players[..(Page + 1)]
            .Select((player, index) => player.Find(Search.CreatePublic("brawl", ("mode", index == 1 ? "hill" : "flags"))))
            .ToArray();
        (Player ada, Player ben, Player cy, Player dee) = (players[^4], players[^3], players[^2], players[^1]);
        Check(ada.Find(Search.CreatePrivate("brawl", ("mode", "hill"))) == ben.Find(Search.Code(ada.Entry.Code)));

        var listed = new List<(ulong Room, string Text)>();
        bool isWhole = false;
        cy.Scene.RoomsListed += page =>
        {
            foreach (ListedRoom room in page.Rooms)
            {
                Check(room.Values.Count == 1 && room["map"] == null && !room.Locked && room.Published == "");
                listed.Add((room.Room, $"{room["mode"]} {room.Players}/{room.Seats}"));
            }
            isWhole = page.Next == null;
            Check(isWhole || (page.Rooms.Count == Page && cy.Scene.ListRooms("brawl", page.Next!.Value) == page.Request + 1));
        };
        cy.Scene.ListRooms("brawl");
        Until(() => isWhole, cy.Scene);
        Check(listed.Select(room => room.Room).SequenceEqual(rooms));
        listed.Clear();
        cy.Scene.ListRooms("brawl", values: ("mode", "hill"));
        Until(() => listed.Count > 0, cy.Scene);
        Check(listed.Single() == (rooms[1], "hill 1/4"));

        Check(cy.Find(Search.Room(rooms[1])) == rooms[1] && dee.Find(Search.DropIn("brawl", ("mode", "hill"))) == rooms[1]);
        Array.ForEach(players, player => player.Dispose());
        CheckEveryField();
    }

    /// <summary>A server of our own says what no room or queue of these tests would.</summary>
    private static void CheckEveryField()
    {
        using SceneConnection scene = SceneConnection.Connect(Ask("canned_lobby"), Login.Development(1, 1));
        var told = new List<string>();
        scene.RoomsListed += e => told.Add($"{e.Rooms[0].Room} {e.Rooms[0].Locked} {e.Rooms[0].Published}");
        scene.EntryChanged += e => told.Add($"{e.Id} {e.Waited.TotalMilliseconds} {e.PlayersWaiting} {e.TypicalWait?.TotalMilliseconds}");
        scene.Invited += e => told.Add(e.Name);
        scene.ListRooms("brawl");
        Until(() => told.Count == 3, scene);
        Check(told.SequenceEqual(new[] { $"{Big} True {{\"round\":3}}", $"{Big} 7 8 9", "Åsa" }));
    }

    /// <summary>A player with no scene, and the latest that it was told. An answer, an entry and a seat come in any order.</summary>
    private sealed class Player : IDisposable
    {
        public readonly SceneConnection Scene;
        public (ulong Id, EntryState State, string Queue, TimeSpan? AcceptWithin, ulong? Room, string Code, Reason? Reason) Entry;
        public (ulong Room, string Token) Seat;
        private readonly Dictionary<uint, Reason?> answers = new Dictionary<uint, Reason?>();

        public Player(string server, ulong id)
        {
            Login login = Ticket(id);
            login.NoScene = true;
            Scene = SceneConnection.Connect(server, login);
            Placement? placed = null;
            Scene.Placed += e => placed = e;
            Scene.RequestGranted += e => answers.Add(e.Request, null);
            Scene.RequestRefused += e =>
            {
                Console.Error.WriteLine($"refused: {e.Detail}");
                answers.Add(e.Request, e.Reason);
            };
            Scene.EntryChanged += e => Entry = (e.Id, e.State, e.Queue, e.AcceptWithin, e.Room, e.Code, e.Reason);
            Scene.Seated += e => Seat = (e.Room, e.Token);
            Until(() => placed != null, Scene);
            Check(placed is { Scene: 0, Load: false });
        }

        public void Granted(uint? request) => Check(Answer(request!.Value) == null);

        public void Refused(Reason reason, uint? request) => Check(Answer(request!.Value) == reason);

        public void Await(EntryState state) => Until(() => Entry.State == state, Scene);

        public ulong AwaitSeat()
        {
            Until(() => Entry.State == EntryState.Matched && Seat.Room == Entry.Room, Scene);
            return Seat.Room;
        }

        public ulong Find(Search search)
        {
            Granted(Scene.Search(search));
            return AwaitSeat();
        }

        public Team AwaitTeam(ulong leader, int members)
        {
            Until(() => Scene.Team?.Leader == leader && Scene.Team.Members.Count == members, Scene);
            return Scene.Team!;
        }

        public void Dispose() => Scene.Dispose();

        private Reason? Answer(uint request)
        {
            Until(() => answers.ContainsKey(request), Scene);
            return answers[request];
        }
    }
}
