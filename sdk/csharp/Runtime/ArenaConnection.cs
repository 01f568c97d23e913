#nullable enable
using System;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Tickshard
{
    /// <summary>What the rules do to the own entity for one command.</summary>
    public delegate void PredictionStep(ref ArenaEntity own, ReadOnlySpan<byte> command);

    /// <summary>A seat in an arena: the server runs the game, and this client sends commands and shows its state.</summary>
    public sealed unsafe partial class ArenaConnection : Connection
    {
        private readonly CopiedList<ArenaEntity> entities = new CopiedList<ArenaEntity>();
        private bool predicting;

        private ArenaConnection(IntPtr room) : base(new NativeHandle(room, it => Native.tks_arena_free(it)))
        {
        }

        /// <summary>Send one command. It is raised for each of the room's ticks, but not while a second's worth is unanswered.</summary>
        public event Action? CommandDue;

        /// <summary>
        /// The entities in view as of the last poll, oldest first, moving smoothly a little in the past.
        /// This is what to draw, and what the room tests this client's shots against.
        /// </summary>
        public ReadOnlySpan<ArenaEntity> Entities => entities.Span;

        /// <summary>The entity that this seat controls, or that a spectator's followed seat does, as the room last gave it.</summary>
        public ArenaEntity? Own => Latest(State.own);

        /// <summary>This client's seat. A spectator's is none of the room's.</summary>
        public int Seat => State.seat;

        /// <summary>This client only watches the view of a seat. No command is due, and it can send nothing.</summary>
        public bool IsSpectator => State.is_spectator != 0;

        /// <summary>The room's time at the last poll, by a clock that is kept in step with it.</summary>
        public TimeSpan RoomTime => Native.Time(State.room_time_us);

        /// <summary>The id of the first command that the newest snapshot does not reflect.</summary>
        public ulong NextUnsettled => State.next_unsettled;

        /// <summary>How the link is doing.</summary>
        public LinkSignal Signal => new LinkSignal(State.signal);

        private TksArenaState State
        {
            get
            {
                using Lease room = Hold();
                TksArenaState* state;
                Native.Done(Native.tks_arena_state(room.Pointer, &state));
                return *state;
            }
        }

        /// <summary>
        /// Begins to join with a seat's or a spectator's token, which takes over from any earlier client with it. It
        /// blocks for the lookup of the room's address. A room that was created with a version takes only that one.
        /// </summary>
        public static ArenaConnection Join(string token, string gameVersion = "", ConnectionOptions? options = null)
        {
            Native.RequireVersion();
            using var scratch = new Scratch();
            IntPtr room;
            Native.Done(Native.tks_arena_join(
                scratch.Text(token), scratch.Text(gameVersion), ConnectionOptions.Write(options, scratch), &room));
            return new ArenaConnection(room);
        }

        /// <summary><see cref="Join"/> on another thread. No event is raised before the first poll.</summary>
        public static Task<ArenaConnection> JoinAsync(
            string token, string gameVersion = "", ConnectionOptions? options = null, CancellationToken cancellation = default) =>
            OpenAsync(() => Join(token, gameVersion, options), cancellation);

        /// <summary>An entity as the room last gave it, if it is in view.</summary>
        public ArenaEntity? Latest(uint id)
        {
            using Lease room = Hold();
            TksArenaEntity* entity;
            return Native.Done(Native.tks_arena_latest(room.Pointer, id, &entity)) ? new ArenaEntity(*entity) : (ArenaEntity?)null;
        }

        /// <summary>
        /// A named field of an entity. A number is as it was at the entity's time, and is interpolated if its field says
        /// so. A text, a list or a map is the newest that has come. The value does not <see cref="FieldValue.Exists">exist</see>
        /// if the entity is no longer in view, if its kind has no such field, or if this client is not sent the field.
        /// </summary>
        public FieldValue Field(in ArenaEntity entity, string name)
        {
            using Lease room = Hold();
            Span<byte> encoded = FieldName.Encode(name, stackalloc byte[FieldName.StackBytes]);
            TksArenaEntity raw = entity.raw;
            TksFieldValue* value;
            fixed (byte* text = encoded)
            {
                return Native.Done(Native.tks_arena_field(room.Pointer, &raw, text, &value)) ? new FieldValue(value) : default;
            }
        }

        /// <summary>
        /// A named field of the room. Of a field for a side or an owner, this is the value of this client's side or seat.
        /// An interpolated field is as old as the <see cref="Entities"/>, and any other is the newest that has come.
        /// </summary>
        public FieldValue RoomField(string name)
        {
            using Lease room = Hold();
            Span<byte> encoded = FieldName.Encode(name, stackalloc byte[FieldName.StackBytes]);
            TksFieldValue* value;
            fixed (byte* text = encoded)
            {
                return Native.Done(Native.tks_arena_room_field(room.Pointer, text, &value)) ? new FieldValue(value) : default;
            }
        }

        /// <summary>The names of the fields that the rules have declared for a kind of entity. They are known from <see cref="Arrived"/> on.</summary>
        public string[] FieldNames(uint kind)
        {
            using Lease room = Hold();
            TksFieldNames* lent;
            Native.Done(Native.tks_arena_field_names(room.Pointer, kind, &lent));
            var names = new string[(int)lent->names_count];
            for (int index = 0; index < names.Length; index++)
            {
                names[index] = Native.String(lent->names[index]);
            }
            return names;
        }

        /// <summary>
        /// The own entity as it will be once the room has the commands that are under way: its latest state, with
        /// the step run for each. So whatever the room decides otherwise corrects it. Keep the delegate in a
        /// field, since making one is garbage.
        /// </summary>
        public ArenaEntity? Predict(PredictionStep step)
        {
            using Lease room = Hold();
            if (predicting)
            {
                throw new InvalidOperationException("a prediction's step cannot begin another");
            }
            TksPrediction* prediction;
            if (!Native.Done(Native.tks_arena_prediction(room.Pointer, &prediction)))
            {
                return null;
            }
            var own = new ArenaEntity(prediction->own);
            predicting = true;
            try
            {
                for (nuint index = 0; index < prediction->commands_count; index++)
                {
                    TksPendingCommand command = prediction->commands[index];
                    if (command.moves != 0)
                    {
                        (own.raw.position, own.raw.facing) = (command.position, command.facing);
                    }
                    step(ref own, Native.Span(command.data));
                }
            }
            finally
            {
                predicting = false;
            }
            return own;
        }

        /// <summary>Shows the others how far this client has loaded, from 0 to 100.</summary>
        public void SetLoaded(int percent)
        {
            using Lease room = Hold();
            Native.Done(Native.tks_arena_set_loaded(room.Pointer, unchecked((uint)percent)));
        }

        /// <summary>Says that this seat can start, with a loadout of up to 4 KiB for the rules. Only a seat's first counts.</summary>
        public bool Ready(ReadOnlySpan<byte> loadout = default)
        {
            using Lease room = Hold();
            fixed (byte* bytes = &MemoryMarshal.GetReference(loadout))
            {
                return Native.Done(Native.tks_arena_ready(room.Pointer, bytes, (nuint)loadout.Length));
            }
        }

        /// <summary>Sends what the player does in one tick, as made by one who saw the <see cref="Entities"/> as they are.</summary>
        /// <param name="data">Up to 512 bytes, as the rules read them.</param>
        /// <param name="hitting">The entity that a shot in it hit on this client's screen, or 0.</param>
        /// <param name="movingTo">Where it moves the own entity, if the rules leave that to the client.</param>
        /// <param name="facing">How the entity faces there, in degrees.</param>
        /// <returns>The command's id, or null if it cannot be sent now.</returns>
        public ulong? SendCommand(ReadOnlySpan<byte> data, uint hitting = 0, Position? movingTo = null, float facing = 0)
        {
            using Lease room = Hold();
            ulong id;
            fixed (byte* bytes = &MemoryMarshal.GetReference(data))
            {
                var command = new TksCommand
                {
                    data = bytes,
                    size = (nuint)data.Length,
                    target = hitting,
                    moves = Native.Bool(movingTo.HasValue),
                    position = movingTo.GetValueOrDefault().raw,
                    facing = facing,
                };
                return Native.Done(Native.tks_arena_send_command(room.Pointer, &command, &id)) ? id : (ulong?)null;
            }
        }

        /// <summary>Gives the seat up for good. Keep polling until <see cref="Ended"/>.</summary>
        public bool Leave()
        {
            using Lease room = Hold();
            return Native.Done(Native.tks_arena_leave(room.Pointer));
        }

        /// <summary>Has the library get the walls of the room's map, once the room has started. <see cref="WallsChanged"/> brings them.</summary>
        public void WantWalls()
        {
            using Lease room = Hold();
            Native.Done(Native.tks_arena_want_walls(room.Pointer));
        }

        /// <summary>Where a move ends if it slides along the walls. The height of its start says which floor it is on.</summary>
        public Position Slide(Position start, Position end)
        {
            using Lease room = Hold();
            TksPosition slid;
            Native.Done(Native.tks_arena_slide(room.Pointer, &start.raw, &end.raw, &slid));
            return new Position(slid);
        }

        /// <summary>The share of a shot that lies before the first wall, if it meets one.</summary>
        public float? FirstWall(Position start, Position end)
        {
            using Lease room = Hold();
            float share;
            return Native.Done(Native.tks_arena_first_wall(room.Pointer, &start.raw, &end.raw, &share)) ? share : (float?)null;
        }

        private protected override Status Exchange(IntPtr self) => Native.tks_arena_poll(self);

        private protected override void RaiseDue(IntPtr self)
        {
            uint due;
            Native.Done(Native.tks_arena_advance(self, &due));
            CopyView(self);
            TksArenaEvent* next;
            while (!IsDisposed && Native.Done(Native.tks_arena_next_event(self, &next)))
            {
                Raise(next);
            }
            for (; due > 0 && !IsDisposed; due--)
            {
                CommandDue?.Invoke();
            }
        }

        private void CopyView(IntPtr self)
        {
            TksArenaView* view;
            Native.Done(Native.tks_arena_view(self, &view));
            entities.CopyFrom(view->entities, view->entities_count);
        }
    }
}
