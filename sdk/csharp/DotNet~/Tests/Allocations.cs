using System;
using System.Threading;
using Tickshard;
using static Stage;

/// <summary>Counts the bytes that a game's frames allocate.</summary>
internal static class Allocations
{
    private enum Seen { Move, Message, Input, Command, GameEvent, Entity, Pose, Step }

    private static readonly int[] counts = new int[(int)Seen.Step + 1];
    private static readonly byte[] shooting = { 0, 0, 0, 0, 1 };
    private static double sum;

    /// <summary>Plays a scene, a lockstep room and an arena at once.</summary>
    public static void SteadyPlay()
    {
        string server = Ask("server");
        using SceneConnection walker = SceneConnection.Connect(server, Ticket(1));
        using SceneConnection watcher = SceneConnection.Connect(server, Ticket(2));
        using LockstepConnection lockstep = LockstepConnection.Join(Ask("room quick 3"), "1.0");
        using ArenaConnection arena = ArenaConnection.Join(Ask("room arena 4"), "1.0");
        walker.Placed += _ => walker.Ready();
        watcher.Placed += _ => watcher.Ready();
        watcher.Appeared += e => sum += e.Profile.NameUtf8.Length + (e.Profile.TryGet("level", out _) ? 1 : 0);
        watcher.Moved += e => Note(Seen.Move, e.Motion.Position.X + e.Motion.Path.Length + e.Who.GetHashCode());
        watcher.Message += e => Note(Seen.Message, e.Data[0] + (e.Sender ?? 0));
        lockstep.FrameDue += frame =>
        {
            foreach (FrameInput input in frame.Inputs)
            {
                Note(Seen.Input, input.Data[0] + frame.Step.Ticks + frame.Events.Count);
            }
            lockstep.ReportChecksum(frame.Seed);
            lockstep.ReportFact(1, frame.Index);
            lockstep.SendInput(1, shooting, lockstep.Hosts(Actor.Seat(0)) ? Actor.Seat(0) : (Actor?)null);
        };
        arena.CommandDue += () => Note(Seen.Command, arena.SendCommand(shooting, 2, new Position(1, 0, 1)) ?? 0);
        arena.Game += e => Note(Seen.GameEvent, e.Data.Length);
        PredictionStep step = (ref ArenaEntity own, ReadOnlySpan<byte> command) => Note(Seen.Step, own[0] + command.Length);
        lockstep.Ready();
        arena.Ready();

        // Until everything has happened twice, and then until it has four times more. The first time compiles code.
        long Play(int times)
        {
            Array.Clear(counts, 0, counts.Length);
            Span<Position> path = stackalloc Position[2];
            long before = GC.GetAllocatedBytesForCurrentThread();
            for (int frame = 0; !AllReach(times); frame++)
            {
                Check(frame < 2000);
                walker.ReportMove(new Position(frame % 9, 0, 0), 0, path, 1);
                sum += frame % 8 == 0 && walker.Send(Audience.Scene, 1, shooting) ? 1 : 0;
                walker.Poll();
                watcher.Poll();
                lockstep.Poll();
                arena.Poll();
                foreach (ref readonly ArenaEntity entity in arena.Entities)
                {
                    Note(Seen.Entity, entity.Position.X + entity[0] + (entity.Owner ?? 0));
                }
                foreach (ref readonly ScenePose pose in watcher.Poses)
                {
                    Note(Seen.Pose, pose.Position.X + (watcher.PoseOf(pose.Who)?.Facing ?? 0));
                }
                sum += (arena.Predict(step)?.Facing ?? 0) + (arena.Own?.Id ?? 0) + arena.Signal.Silence.Ticks;
                sum += (walker.RoundTrip?.Ticks ?? 0) + lockstep.FramesBehind + (lockstep.Signal?.RoundTrip.Ticks ?? 0);
                Thread.Sleep(16);
            }
            return GC.GetAllocatedBytesForCurrentThread() - before;
        }
        Play(2);
        long bytes = Play(4);
        Console.Error.WriteLine($"{bytes} bytes in frames that saw {string.Join(", ", counts)}");
        Check(bytes == 0);

        // The measure itself can fail.
        lockstep.FrameDue += frame => GC.KeepAlive(new object());
        Check(Play(1) > 0);
    }

    /// <summary>Reads the example dungeon's floats, integers and rotations by name, and hears of their changes.</summary>
    public static void NamedNumbers()
    {
        using ArenaConnection room = ArenaConnection.Join(Ask("dungeon"));
        (int changes, int reads) = (0, 0);
        room.Changed += e => changes += e.Is("torch") && e.Value.Number > 0 ? 1 : 0;
        room.Ready();

        long Play()
        {
            (changes, reads) = (0, 0);
            long before = GC.GetAllocatedBytesForCurrentThread();
            for (int frame = 0; changes < 5 || reads < 5; frame++)
            {
                Check(frame < 2000);
                room.Poll();
                foreach (ref readonly ArenaEntity entity in room.Entities)
                {
                    if (room.Field(entity, "torch") is { Exists: true } torch)
                    {
                        sum += torch.Number + room.Field(entity, "look").Rotation.W + room.RoomField("chests_left").Integer;
                        reads++;
                    }
                }
                Thread.Sleep(16);
            }
            return GC.GetAllocatedBytesForCurrentThread() - before;
        }
        Play();
        Check(Play() == 0);

        // The measure itself can fail.
        room.Changed += _ => GC.KeepAlive(room.RoomField("map").List);
        Check(Play() > 0);
    }

    private static bool AllReach(int times)
    {
        int least = int.MaxValue;
        foreach (int count in counts)
        {
            least = Math.Min(least, count);
        }
        return least >= times;
    }

    private static void Note(Seen what, double value)
    {
        counts[(int)what]++;
        sum += value;
    }
}
