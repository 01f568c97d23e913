using System;
using System.Collections.Generic;
using System.Linq;
using Tickshard;
using static Stage;

/// <summary>A lockstep room that the backend sets up, adds players to, and pauses.</summary>
internal static class Party
{
    public static void Match()
    {
        Ask("server");
        var me = new Client(Ask("party"));
        Check(me.Room.Data == null && me.Room.SeatData(1) == null);
        Until(() => me.Told.Count > 0, me.Room);
        Check(me.Told[0] == "joined {\"map\":\"crypt\"} with [\"axe\"]" && !me.Room.VotePause(true));
        Check(me.Room.SeatData(0) == null && me.Room.SeatData(2) == null && me.Room.SeatData(-1) == null);

        var ben = new Client(Ask("newcomer 3 Ben"));
        var mate = new Client(Ask("token 1"));
        Until(() => me.Frames > 0 && mate.Frames > 0, me.Room, mate.Room, ben.Room);
        Check(me.Told.Contains("before frame 1, seat 2 to 3 {\"name\":\"Ben\"} False"));

        var cy = new Client(Ask($"newcomer {Big} Cy 2"));
        void Expect(string line) => Until(() => me.Told.Last() == line && cy.Told.Last() == line, me.Room, mate.Room, cy.Room);
        Until(() => cy.Told.Count > 0, me.Room, mate.Room, cy.Room);
        Expect("seat 2 is Online");
        string[] arrival = { $"seat 2 to {Big} {{\"name\":\"Cy\"}} True", "seat 2 is Joining" };
        Check(arrival.All(me.Told.Contains) && cy.Told.SequenceEqual(me.Told));

        Check(mate.Room.VotePause(true));
        Expect("paused=False backend=False votes=1");
        Check(me.PauseLeft == TimeSpan.FromMinutes(2) && cy.Room.VotePause(true));
        Expect("paused=True backend=False votes=1,2");
        Check(me.Frames == cy.Frames && cy.Room.VotePause(false));
        Expect("paused=False backend=False votes=");
        Check(me.PauseLeft < TimeSpan.FromMinutes(2));
        Ask("pause POST");
        Expect("paused=True backend=True votes=");
        uint pausedAt = me.Frames;
        Ask("pause DELETE");
        Until(() => me.Frames > pausedAt, me.Room, mate.Room, cy.Room);
    }

    /// <summary>A game that is ready at once, and writes down what happens.</summary>
    private sealed class Client
    {
        public readonly LockstepConnection Room;
        public readonly List<string> Told = new List<string>();
        public uint Frames;
        public TimeSpan PauseLeft;

        public Client(string token)
        {
            Room = LockstepConnection.Join(token);
            Room.Joined += _ => Told.Add($"joined {Room.Data} with {Room.SeatData(1)}");
            Room.Seated += e => Told.Add($"before frame {Frames + 1}, {Describe(e)}");
            Room.Pause += e =>
            {
                PauseLeft = e.Left;
                Told.Add($"paused={e.Paused} backend={e.ByBackend} votes={string.Join(",", e.Voters.ToArray())}");
            };
            Room.FrameDue += Run;
            Check(Room.Ready());
        }

        private static string Describe(Newcomer e) => $"seat {e.Seat} to {e.Player.Player} {e.Data} {e.TakesOver}";

        private void Run(Frame frame)
        {
            Frames = frame.Index;
            foreach (FrameEvent e in frame.Events)
            {
                if (e.Kind == FrameEventKind.Seated)
                {
                    Told.Add(Describe(e.Seated));
                }
                else if (e.Kind == FrameEventKind.Presence)
                {
                    Told.Add($"seat {e.Presence.Seat} is {e.Presence.Presence}");
                }
            }
        }
    }
}
