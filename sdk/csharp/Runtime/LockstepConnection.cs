#nullable enable
using System;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Tickshard
{
    /// <summary>A lockstep room, as a player, a spectator or a replay has it.</summary>
    public sealed unsafe partial class LockstepConnection : Connection
    {
        private LockstepConnection(IntPtr room) : base(new NativeHandle(room, it => Native.tks_lockstep_free(it)))
        {
        }

        /// <summary>Run this frame. They come evenly, and after a gap five times as fast or more.</summary>
        public event FrameHandler? FrameDue;

        /// <summary>The most frames that one poll raises. The rest wait, so 0 pauses a replay or covers a map's loading.</summary>
        public int MostFramesPerPoll { get; set; } = int.MaxValue;

        /// <summary>This client's seat. A spectator or a replay has none.</summary>
        public int? Seat => State is { has_seat: not 0 } it ? it.seat : (int?)null;

        /// <summary>The room's data as JSON, from <see cref="Joined"/> on, or null if it has none. Reading it makes a string.</summary>
        public string? Data
        {
            get
            {
                using Lease room = Hold();
                TksLockstepSetup* setup;
                return Native.Done(Native.tks_lockstep_setup(room.Pointer, &setup)) ? Json(setup->data) : null;
            }
        }

        /// <summary>The frames that are known to exist and have not been run. It suits a progress bar.</summary>
        public uint FramesBehind => State.frames_behind;

        /// <summary>How many of this client's inputs have been in a frame that it ran, or were skipped.</summary>
        public ulong SettledInputs => State.settled_inputs;

        /// <summary>How the link is doing, for as long as there is one.</summary>
        public LinkSignal? Signal => State is { has_signal: not 0 } it ? new LinkSignal(it.signal) : (LinkSignal?)null;

        /// <summary>Once a replay has turned out not to be whole, the byte before which it is sound.</summary>
        public ulong? DamagedAt => State is { has_damaged_at: not 0 } it ? it.damaged_at : (ulong?)null;

        private TksLockstepState State
        {
            get
            {
                using Lease room = Hold();
                TksLockstepState* state;
                Native.Done(Native.tks_lockstep_state(room.Pointer, &state));
                return *state;
            }
        }

        /// <summary>
        /// Begins to join with a seat's or a spectator's token, which takes over from any earlier client with it,
        /// and gets the room from frame 1. It blocks for the lookup of the room's address. A room that was
        /// created with a version takes only that one.
        /// </summary>
        public static LockstepConnection Join(string token, string gameVersion = "", ConnectionOptions? options = null)
        {
            Native.RequireVersion();
            using var scratch = new Scratch();
            IntPtr room;
            Native.Done(Native.tks_lockstep_join(
                scratch.Text(token), scratch.Text(gameVersion), ConnectionOptions.Write(options, scratch), &room));
            return new LockstepConnection(room);
        }

        /// <summary><see cref="Join"/> on another thread. No event is raised before the first poll.</summary>
        public static Task<LockstepConnection> JoinAsync(
            string token, string gameVersion = "", ConnectionOptions? options = null, CancellationToken cancellation = default) =>
            OpenAsync(() => Join(token, gameVersion, options), cancellation);

        /// <summary>Reads a replay file, which then plays as a room does. One that is damaged gives every whole frame before that.</summary>
        public static LockstepConnection Replay(string path)
        {
            Native.RequireVersion();
            using var scratch = new Scratch();
            IntPtr room;
            Native.Done(Native.tks_lockstep_replay(scratch.Text(path), &room));
            return new LockstepConnection(room);
        }

        /// <summary>
        /// The data that a seat was created with as JSON, from <see cref="Joined"/> on, or null if it had none.
        /// A newcomer's comes with its event.
        /// </summary>
        public string? SeatData(int seat)
        {
            using Lease room = Hold();
            TksLockstepSetup* setup;
            bool isKnown = Native.Done(Native.tks_lockstep_setup(room.Pointer, &setup)) && (uint)seat < setup->seat_data_count;
            return isKnown ? Json(setup->seat_data[seat]) : null;
        }

        /// <summary>Raises up to so many frames now, due or not, and returns how many it did. Within a handler that is 0.</summary>
        public int FastForward(int frames)
        {
            using Lease room = Hold();
            if (!BeginRaising())
            {
                return 0;
            }
            try
            {
                RaiseEvents(room.Pointer);
                return RaiseFrames(room.Pointer, frames);
            }
            finally
            {
                EndRaising();
            }
        }

        /// <summary>
        /// Whether the game should send inputs for an actor now: this client hosts it as of the last frame,
        /// and is not catching up. A seat hosts its own character unless it is away.
        /// </summary>
        public bool Hosts(Actor actor)
        {
            using Lease room = Hold();
            TksActor raw = actor.raw;
            byte hosts;
            Native.Done(Native.tks_lockstep_hosts(room.Pointer, &raw, &hosts));
            return hosts != 0;
        }

        /// <summary>Shows the others how far this client has loaded, from 0 to 100.</summary>
        public void SetLoaded(int percent)
        {
            using Lease room = Hold();
            Native.Done(Native.tks_lockstep_set_loaded(room.Pointer, unchecked((uint)percent)));
        }

        /// <summary>Says that this seat can start, with its loadout of up to 4 KiB. Only a seat's first counts.</summary>
        public bool Ready(ReadOnlySpan<byte> loadout = default)
        {
            using Lease room = Hold();
            fixed (byte* bytes = &MemoryMarshal.GetReference(loadout))
            {
                return Native.Done(Native.tks_lockstep_ready(room.Pointer, bytes, (nuint)loadout.Length));
            }
        }

        /// <summary>
        /// Sends an input of up to 512 bytes, for this seat's character or another actor that it <see cref="Hosts"/>.
        /// It lands in exactly one frame, after those sent before it, or else <see cref="InputSkipped"/> says why not.
        /// One that is replaceable, such as a joystick's direction, gives way to a newer one of its kind and actor
        /// that is queued with it.
        /// </summary>
        /// <returns>The input's id, or null if it cannot be sent now.</returns>
        public ulong? SendInput(uint kind, ReadOnlySpan<byte> data, Actor? actor = null, bool replaceable = false)
        {
            using Lease room = Hold();
            TksActor raw = actor.GetValueOrDefault().raw;
            ulong id;
            fixed (byte* bytes = &MemoryMarshal.GetReference(data))
            {
                Status status = Native.tks_lockstep_send_input(
                    room.Pointer, actor.HasValue ? &raw : null, kind, bytes, (nuint)data.Length, Native.Bool(replaceable), &id);
                return Native.Done(status) ? id : (ulong?)null;
            }
        }

        /// <summary>Gives the checksum of the game's state after the last frame. It is compared if that is <see cref="Frame.Checked"/>.</summary>
        public void ReportChecksum(ulong checksum)
        {
            using Lease room = Hold();
            Native.Done(Native.tks_lockstep_report_checksum(room.Pointer, checksum));
        }

        /// <summary>
        /// Reports something that every client must see happen in the last frame, such as the death (the kind)
        /// of a monster (the value). There can be 128 between two checked frames.
        /// </summary>
        public void ReportFact(uint kind, ulong value)
        {
            using Lease room = Hold();
            Native.Done(Native.tks_lockstep_report_fact(room.Pointer, kind, value));
        }

        /// <summary>
        /// Reports how the game ended, in up to 4 KiB that are equal for all who agree. Only a seat's first
        /// report counts. Keep polling: the verdict comes in the last frame.
        /// </summary>
        public bool ReportEnd(ReadOnlySpan<byte> result)
        {
            using Lease room = Hold();
            fixed (byte* bytes = &MemoryMarshal.GetReference(result))
            {
                return Native.Done(Native.tks_lockstep_report_end(room.Pointer, bytes, (nuint)result.Length));
            }
        }

        /// <summary>
        /// Votes for a pause, or takes that vote back. The room is paused while more than half of each side's online
        /// seats are for it, and its budget lasts. Every vote lapses when the pause ends.
        /// </summary>
        public bool VotePause(bool isFor)
        {
            using Lease room = Hold();
            return Native.Done(Native.tks_lockstep_vote_pause(room.Pointer, Native.Bool(isFor)));
        }

        /// <summary>Gives the seat up for good, which also withdraws a report from the last 10 s. Keep polling until <see cref="Ended"/>.</summary>
        public bool Leave()
        {
            using Lease room = Hold();
            return Native.Done(Native.tks_lockstep_leave(room.Pointer));
        }

        private protected override Status Exchange(IntPtr self) => Native.tks_lockstep_poll(self);

        private protected override void RaiseDue(IntPtr self)
        {
            RaiseEvents(self);
            if (MostFramesPerPoll == 0)
            {
                return;
            }
            uint due;
            Native.Done(Native.tks_lockstep_frames_to_run(self, &due));
            int raised = 0;
            // A handler may lower the limit.
            while (raised < due && raised < MostFramesPerPoll && RaiseFrames(self, 1) == 1)
            {
                raised++;
            }
        }

        private static string? Json(byte* text) => *text == 0 ? null : Native.String(text);

        private void RaiseEvents(IntPtr self)
        {
            TksLockstepEvent* next;
            while (!IsDisposed && Native.Done(Native.tks_lockstep_next_event(self, &next)))
            {
                Raise(next);
            }
        }

        private int RaiseFrames(IntPtr self, int most)
        {
            TksFrame* next;
            int raised = 0;
            for (; raised < most && !IsDisposed && Native.Done(Native.tks_lockstep_next_frame(self, &next)); raised++)
            {
                FrameDue?.Invoke(new Frame(next));
                RaiseEvents(self);
            }
            return raised;
        }
    }
}
