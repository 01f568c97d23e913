#nullable enable
namespace Tickshard
{
    /// <summary>Where a client can ask to go.</summary>
    public readonly struct Destination
    {
        internal readonly TksDestination raw;

        private Destination(TksDestinationKind kind, uint id = 0, uint line = 0, ulong guild = 0) =>
            raw = new TksDestination { kind = (uint)kind, id = id, line = line, guild = guild };

        /// <summary>To the last main scene, position and facing.</summary>
        public static Destination Back => new Destination(TksDestinationKind.Back);

        /// <summary>Through a portal or an NPC at which the player stands, or to a minimap point.</summary>
        public static Destination Portal(uint portal) => new Destination(TksDestinationKind.Portal, portal);

        /// <summary>To a line of a main scene, or any if that is 0; or to the own guild's copy of a guild scene.</summary>
        public static Destination Scene(uint scene, uint line = 0) => new Destination(TksDestinationKind.Scene, scene, line);

        /// <summary>To the copy of a guild scene that belongs to a guild whose guest the player is.</summary>
        public static Destination Guild(uint scene, ulong guild) => new Destination(TksDestinationKind.Guild, scene, guild: guild);
    }

    /// <summary>Who gets a message.</summary>
    public readonly struct Audience
    {
        internal readonly TksAudience kind;
        internal readonly ulong id;

        private Audience(TksAudience kind, ulong id = 0) => (this.kind, this.id) = (kind, id);

        /// <summary>Those whom the sender sees.</summary>
        public static Audience View => new Audience(TksAudience.View);

        /// <summary>Everyone else in the sender's line.</summary>
        public static Audience Scene => new Audience(TksAudience.Scene);

        /// <summary>One player in the sender's line. Sending throws if the id is an NPC's.</summary>
        public static Audience Player(ulong player) => new Audience(TksAudience.Player, player);

        /// <summary>A player or an NPC. Only the scene's rules get a message to an NPC.</summary>
        public static implicit operator Audience(Who who) => new Audience(who.IsNpc ? TksAudience.Npc : TksAudience.Player, who.Id);
    }
}
