#nullable enable
namespace Tickshard
{
    /// <summary>The seat that a player looks for. Its values are what has to be equal, such as <c>("region", "eu")</c>.</summary>
    public readonly struct Search
    {
        private readonly TksSearchKind kind;
        private readonly (string Name, string Value)[]? values;
        private readonly string? name;
        private readonly ulong room;
        private readonly string? code;

        private Search(TksSearchKind kind, (string, string)[] values, string? name = null, ulong room = 0, string? code = null) =>
            (this.kind, this.values, this.name, this.room, this.code) = (kind, values, name, room, code);

        /// <summary>Waits in a queue for a match.</summary>
        public static Search Queue(string name, params (string Name, string Value)[] values) =>
            new Search(TksSearchKind.Queue, values, name);

        /// <summary>Joins a public room of this type that has space, and else opens one.</summary>
        public static Search DropIn(string roomType, params (string Name, string Value)[] values) =>
            new Search(TksSearchKind.DropIn, values, roomType);

        /// <summary>Opens a room that is listed.</summary>
        public static Search CreatePublic(string roomType, params (string Name, string Value)[] values) =>
            new Search(TksSearchKind.CreatePublic, values, roomType);

        /// <summary>Opens a room that others join by its <see cref="Entry.Code"/>.</summary>
        public static Search CreatePrivate(string roomType, params (string Name, string Value)[] values) =>
            new Search(TksSearchKind.CreatePrivate, values, roomType);

        /// <summary>Joins a listed room.</summary>
        public static Search Room(ulong room, params (string Name, string Value)[] values) =>
            new Search(TksSearchKind.Room, values, room: room);

        /// <summary>Joins a private room. Pass the code as the player typed it.</summary>
        public static Search Code(string code, params (string Name, string Value)[] values) =>
            new Search(TksSearchKind.Code, values, code: code);

        internal unsafe TksSearch* Write(bool team, Scratch scratch) =>
            scratch.One(new TksSearch
            {
                kind = (uint)kind,
                name = scratch.Text(name),
                room = room,
                code = scratch.Text(code),
                values = MatchValue.Write(values, scratch, out nuint count),
                values_count = count,
                team = Native.Bool(team),
            });
    }

    public readonly unsafe ref partial struct MatchValue
    {
        internal static TksMatchValue* Write((string Name, string Value)[]? values, Scratch scratch, out nuint count)
        {
            values ??= System.Array.Empty<(string, string)>();
            TksMatchValue* written = scratch.Array<TksMatchValue>(values.Length);
            for (int index = 0; index < values.Length; index++)
            {
                written[index] = new TksMatchValue { name = scratch.Text(values[index].Name), value = scratch.Text(values[index].Value) };
            }
            count = (nuint)values.Length;
            return written;
        }
    }

    public readonly ref partial struct ListedRoom
    {
        /// <summary>The room's value of this name, or null if it has none.</summary>
        public string? this[string name]
        {
            get
            {
                foreach (MatchValue value in Values)
                {
                    if (value.Name == name)
                    {
                        return value.Value;
                    }
                }
                return null;
            }
        }
    }
}
