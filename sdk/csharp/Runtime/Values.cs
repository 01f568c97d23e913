#nullable enable
using System;

// What the generated values have beside their properties.
namespace Tickshard
{
    public readonly partial struct Position : IEquatable<Position>
    {
        /// <summary>A point.</summary>
        public Position(float x, float y, float z) => raw = new TksPosition { x = x, y = y, z = z };

        /// <summary>The same point.</summary>
        public static implicit operator Position(System.Numerics.Vector3 it) => new Position(it.X, it.Y, it.Z);

        /// <summary>The same point.</summary>
        public static implicit operator System.Numerics.Vector3(Position it) => new System.Numerics.Vector3(it.X, it.Y, it.Z);

#if UNITY_2021_3_OR_NEWER
        /// <summary>The same point.</summary>
        public static implicit operator Position(UnityEngine.Vector3 it) => new Position(it.x, it.y, it.z);

        /// <summary>The same point.</summary>
        public static implicit operator UnityEngine.Vector3(Position it) => new UnityEngine.Vector3(it.X, it.Y, it.Z);
#endif

        /// <inheritdoc/>
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z})");

        /// <inheritdoc/>
        public bool Equals(Position other) => X.Equals(other.X) && Y.Equals(other.Y) && Z.Equals(other.Z);

        /// <inheritdoc/>
        public override bool Equals(object? other) => other is Position it && Equals(it);

        /// <inheritdoc/>
        public override int GetHashCode() => HashCode.Combine(X, Y, Z);

        /// <summary>Whether they are the same.</summary>
        public static bool operator ==(Position left, Position right) => left.Equals(right);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(Position left, Position right) => !left.Equals(right);
    }

    public readonly partial struct Rotation
    {
        /// <summary>The same rotation.</summary>
        public static implicit operator System.Numerics.Quaternion(Rotation rotation) =>
            new System.Numerics.Quaternion(rotation.X, rotation.Y, rotation.Z, rotation.W);

#if UNITY_2021_3_OR_NEWER
        /// <summary>The same rotation.</summary>
        public static implicit operator UnityEngine.Quaternion(Rotation rotation) =>
            new UnityEngine.Quaternion(rotation.X, rotation.Y, rotation.Z, rotation.W);
#endif

        /// <inheritdoc/>
        public override string ToString() => FormattableString.Invariant($"({X}, {Y}, {Z}, {W})");
    }

    public readonly partial struct Who : IEquatable<Who>
    {
        /// <summary>A player.</summary>
        public static Who Player(ulong id) => new Who(new TksWho { id = id });

        /// <summary>A character of the scene's rules, by its number in the scene.</summary>
        public static Who Npc(uint id) => new Who(new TksWho { id = Native.NpcIdBase + id, is_npc = 1 });

        /// <summary>An NPC's number, as the scene's rules know it. A player has none.</summary>
        public uint? NpcNumber => IsNpc ? (uint)(Id - Native.NpcIdBase) : (uint?)null;

        /// <inheritdoc/>
        public override string ToString() => IsNpc ? $"NPC {NpcNumber}" : $"player {Id}";

        /// <inheritdoc/>
        public bool Equals(Who other) => Id == other.Id && IsNpc == other.IsNpc;

        /// <inheritdoc/>
        public override bool Equals(object? other) => other is Who it && Equals(it);

        /// <inheritdoc/>
        public override int GetHashCode() => Id.GetHashCode();

        /// <summary>Whether they are the same.</summary>
        public static bool operator ==(Who left, Who right) => left.Equals(right);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(Who left, Who right) => !left.Equals(right);
    }

    public readonly partial struct Actor : IEquatable<Actor>
    {
        /// <summary>A seat's character.</summary>
        public static Actor Seat(int seat) => new Actor(new TksActor { id = unchecked((uint)seat) });

        /// <summary>Something that no player owns, as the game numbers them.</summary>
        public static Actor Monster(uint id) => new Actor(new TksActor { id = id, is_monster = 1 });

        /// <inheritdoc/>
        public override string ToString() => $"{(IsMonster ? "monster" : "seat")} {Id}";

        /// <inheritdoc/>
        public bool Equals(Actor other) => Id == other.Id && IsMonster == other.IsMonster;

        /// <inheritdoc/>
        public override bool Equals(object? other) => other is Actor it && Equals(it);

        /// <inheritdoc/>
        public override int GetHashCode() => Id.GetHashCode();

        /// <summary>Whether they are the same.</summary>
        public static bool operator ==(Actor left, Actor right) => left.Equals(right);

        /// <summary>Whether they differ.</summary>
        public static bool operator !=(Actor left, Actor right) => !left.Equals(right);
    }

    public unsafe partial struct ArenaEntity
    {
        /// <summary>One of its sixteen numbered fields. One that is private to others is 0.</summary>
        public int this[int field]
        {
            readonly get => raw.fields[Checked(field)];
            set => raw.fields[Checked(field)] = value;
        }

        private static int Checked(int field) => (uint)field < TksArenaEntity.fields_length ? field : throw new IndexOutOfRangeException();
    }
}
