using System;
using System.Collections.Generic;
using Tickshard;

/// <summary>A player in a scene, who says ready at once and writes down what happens.</summary>
internal sealed class Visitor : IDisposable
{
    private readonly Queue<string> log = new Queue<string>();

    public Visitor(string server, Login login, ConnectionOptions? options = null)
    {
        Scene = SceneConnection.Connect(server, login, options);
        Scene.Placed += e =>
        {
            Placement = e;
            log.Enqueue($"placed {e.Player} in {e.Scene} load={e.Load} resumed={e.Resumed != null}");
            if (e.Load)
            {
                Scene.Ready();
            }
        };
        Scene.Arrived += () => log.Enqueue("arrived");
        Scene.Jumped += e => log.Enqueue($"jumped to {Math.Round(e.Position.X / 100)}");
        Scene.Casting += e => log.Enqueue($"casting {e.Duration}");
        Scene.TransferRefused += e => log.Enqueue($"stays {e.Reason}");
        Scene.Seated += e => log.Enqueue($"seated {e.Token}");
        Scene.TeamChanged += e => log.Enqueue($"team {e.Id} of [{string.Join(",", e.Members.ToArray())}] under {Scene.Team?.Leader}");
        Scene.Dropped += e => log.Enqueue($"dropped {e.Reason}");
        Scene.Redirected += e => log.Enqueue($"redirected {e.Address}");
        Scene.Appeared += e => log.Enqueue($"appeared {e.Who} {e.Profile.Name} entered={e.Entered}");
        Scene.Moved += e => log.Enqueue($"moved {e.Who} {string.Join(" ", e.Motion.Path.ToArray())} stopped={e.Motion.Stopped}");
        Scene.Left += e => log.Enqueue($"left {e.Who} exited={e.Exited}");
        Scene.ProfileChanged += e => log.Enqueue($"changed {e.Who} {e.Profile.Name} battle={e.Profile.InBattle}");
        Scene.Message += e => log.Enqueue($"message [{e.Sender}] {e.Kind} {Stage.Text(e.Data)}");
        Scene.Undelivered += e => log.Enqueue($"undelivered to {e.To} {e.Kind} {Stage.Text(e.Data)}");
        Scene.Corrected += e => log.Enqueue($"corrected {e.Reason}");
        Scene.Refused += e => log.Enqueue($"refused {e.Reason}");
        Scene.Closed += e => log.Enqueue($"closed {e.Reason} {e.Detail}");
    }

    public SceneConnection Scene { get; }

    public Placement Placement { get; private set; }

    /// <summary>Waits for a line that begins so, and skips those before it.</summary>
    public Visitor Expect(string start)
    {
        Scene.Poll();
        for (string line = ""; !line.StartsWith(start, StringComparison.Ordinal); line = log.Dequeue())
        {
            Console.Error.WriteLine($"waiting for '{start}', after '{line}'");
            Stage.Until(() => log.Count > 0, Scene);
        }
        return this;
    }

    /// <summary>Makes a call, and sends it off.</summary>
    public void Do(Func<SceneConnection, bool> call)
    {
        Stage.Check(call(Scene));
        Scene.Poll();
    }

    public void Dispose() => Scene.Dispose();
}
