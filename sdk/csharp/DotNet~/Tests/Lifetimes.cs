using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Tickshard;
using static Stage;

internal static class Lifetimes
{
    /// <summary>Handlers that poll, throw, and dispose.</summary>
    public static void Handlers()
    {
        string server = Ask("server");
        using Visitor watcher = new Visitor(server, Ticket(2, Scenes.Meadow)).Expect("arrived");
        SceneConnection scene = new Visitor(server, Ticket(1, Scenes.Meadow)).Expect("arrived").Scene;
        watcher.Do(it => new[] { "polls", "throws", "disposes", "is never raised" }.All(text => it.Send(Audience.Scene, 1, Bytes(text))));

        var raised = new List<string>();
        int thread = Environment.CurrentManagedThreadId;
        scene.Message += e =>
        {
            string text = Text(e.Data);
            raised.Add(text);
            switch (text)
            {
                case "polls":
                    scene.Send(Audience.Scene, 2, e.Data);
                    scene.Poll();
                    watcher.Expect("message [1] 2 polls");
                    Check(raised.Count == 1);
                    break;
                case "throws":
                    throw new FormatException();
                default:
                    scene.LogOut();
                    scene.Dispose();
                    Throws<ObjectDisposedException>(scene.Ready);
                    break;
            }
            Check(Text(e.Data) == text && Environment.CurrentManagedThreadId == thread);
        };
        Throws<FormatException>(() => Until(() => false, scene));
        Until(() => scene.IsDisposed, scene);
        Check(raised.SequenceEqual(new[] { "polls", "throws", "disposes" }));
        Throws<ObjectDisposedException>(scene.Poll);
        scene.Dispose();
        watcher.Expect("left player 1 exited=True");

        LockstepConnection room = LockstepConnection.Join(Ask("room quick 3"), "1.0");
        uint frames = 0;
        room.Ready();
        room.MostFramesPerPoll = 0;
        Until(() => room.FramesBehind > 3, room);
        room.FrameDue += frame =>
        {
            Check(room.FastForward(1) == 0);
            room.Dispose();
            Check(frame.Index == ++frames && frame.Events[0].Start.Loadouts.Count == 1);
        };
        Check(room.FastForward(3) == 1 && frames == 1);
    }

    public static void OpeningAndClosing()
    {
        string server = Ask("server");
        using Visitor watcher = new Visitor(server, Ticket(2, Scenes.Meadow)).Expect("arrived");
        Login login = Ticket(1, Scenes.Meadow);
        bool dropped = false;
        watcher.Scene.ProfileChanged += e => dropped |= e.Profile.Dropped;
        // On a thread that ends, so that no stack holds on to the connection.
        var forgetful = new Thread(() =>
        {
            SceneConnection scene = SceneConnection.ConnectAsync(server, login).Result;
            scene.Poll();
            watcher.Expect("appeared player 1");
            GC.KeepAlive(scene);
        });
        forgetful.Start();
        forgetful.Join();
        watcher.Scene.Poll();
        Until(() =>
        {
            GC.Collect();
            return dropped;
        }, watcher.Scene);

        Task<SceneConnection> refused = SceneConnection.ConnectAsync(Ask("deaf"), login);
        Check(Throws<TickshardException>(() => refused.GetAwaiter().GetResult()).Status == Status.Io);
        Task<SceneConnection> cancelled = SceneConnection.ConnectAsync(server, login, null, new CancellationToken(true));
        Throws<OperationCanceledException>(() => cancelled.GetAwaiter().GetResult());

        using LockstepConnection lockstep = LockstepConnection.JoinAsync(Ask("room quick 3"), "1.0").Result;
        ArenaConnection arena = ArenaConnection.JoinAsync(Ask("room arena 4"), "1.0").Result;
        bool joined = false;
        lockstep.Joined += _ => joined = true;
        arena.Ready();
        Until(() => joined && !arena.Entities.IsEmpty, lockstep, arena);

        // A dispose on another thread waits for the call that is under way, and a span outlives it.
        ReadOnlySpan<ArenaEntity> entities = arena.Entities;
        Task.Delay(20).ContinueWith(_ => arena.Dispose());
        Throws<ObjectDisposedException>(() =>
        {
            while (true)
            {
                arena.Poll();
            }
        });
        Check(entities[0].Id == 1);
    }
}
