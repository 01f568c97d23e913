using System;
using System.Text;
using System.Threading;
using Tickshard;

/// <summary>Plays one seat of a lockstep room. The whole game is a hash of its frames, which every language must agree on.</summary>
internal sealed class Battle
{
    private const uint LastInput = 60;
    private const uint LastFrame = 120;

    private readonly LockstepConnection room;
    private ulong hash = 0xcbf29ce484222325;
    private uint frames;
    private int inputs;
    private Agreement? verdict;

    private Battle(LockstepConnection room) => this.room = room;

    private static int Main(string[] arguments)
    {
        if (arguments.Length != 1)
        {
            Console.Error.WriteLine("usage: Battle TOKEN");
            return 2;
        }
        try
        {
            using LockstepConnection room = LockstepConnection.Join(arguments[0]);
            return new Battle(room).Play();
        }
        catch (TickshardException error)
        {
            Console.Error.WriteLine(error.Message);
            return 1;
        }
    }

    private int Play()
    {
        string? end = null;
        room.Joined += _ => room.Ready(Encoding.UTF8.GetBytes("C#"));
        room.FrameDue += Run;
        room.Ended += e => end = e.Detail;
        while (end == null)
        {
            room.Poll();
            Thread.Sleep(5);
        }
        if (verdict == null)
        {
            Console.Error.WriteLine(end);
            return 1;
        }
        Console.WriteLine($"frames={frames} hash={hash:x16} inputs={inputs} verdict={verdict.Value.ToString().ToLowerInvariant()}");
        return 0;
    }

    private void Run(Frame frame)
    {
        foreach (FrameEvent e in frame.Events)
        {
            if (e.Kind == FrameEventKind.Verdict)
            {
                verdict = e.Verdict.Agreement;
            }
        }
        frames++;
        Mix(frame.Index, 4);
        Mix(frame.Seed, 4);
        foreach (FrameInput input in frame.Inputs)
        {
            inputs++;
            Mix((uint)input.Sender, 1);
            Mix(input.Kind, 4);
            foreach (byte it in input.Data)
            {
                Mix(it, 1);
            }
        }

        if (frame.Checked)
        {
            room.ReportChecksum(hash);
        }
        if (frame.Index <= LastInput)
        {
            room.SendInput(1, stackalloc byte[] { (byte)frame.Index });
        }
        if (frame.Index == LastFrame)
        {
            room.ReportEnd(Encoding.UTF8.GetBytes($"{hash:x16}"));
        }
    }

    /// <summary>FNV-1a over a number's lowest bytes, the lowest first.</summary>
    private void Mix(uint value, int bytes)
    {
        for (int index = 0; index < bytes; index++)
        {
            hash = unchecked((hash ^ (byte)(value >> (8 * index))) * 0x100000001b3);
        }
    }
}
