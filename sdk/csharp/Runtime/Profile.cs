#nullable enable
using System;
using System.Collections.Generic;
using System.Text;

namespace Tickshard
{
    /// <summary>What others need to draw a player. It encodes to at most 1 KiB.</summary>
    public sealed class Profile
    {
        /// <summary>A profile with no attributes.</summary>
        public Profile(string name = "") => Name = name;

        /// <summary>The display name.</summary>
        public string Name { get; set; }

        /// <summary>Level, title, model and the like.</summary>
        public Dictionary<string, AttributeValue> Attributes { get; } = new Dictionary<string, AttributeValue>();

        /// <summary>One attribute, as in <c>new Profile("Ada") { ["level"] = 7 }</c>.</summary>
        public AttributeValue this[string key]
        {
            get => Attributes[key];
            set => Attributes[key] = value;
        }

        internal static unsafe TksProfile* Write(Profile? profile, Scratch scratch)
        {
            if (profile == null)
            {
                return null;
            }
            var pairs = new List<KeyValuePair<string, AttributeValue>>(profile.Attributes);
            TksProfileAttribute* attributes = scratch.Array<TksProfileAttribute>(pairs.Count);
            for (int index = 0; index < pairs.Count; index++)
            {
                AttributeValue value = pairs[index].Value;
                attributes[index] = new TksProfileAttribute
                {
                    key = scratch.Text(pairs[index].Key),
                    kind = (uint)value.Kind,
                    flag = Native.Bool(value.Flag),
                    integer = value.Integer,
                    number = value.Number,
                    text = scratch.Text(value.Text),
                };
            }
            byte* name = scratch.Text(profile.Name);
            return scratch.One(new TksProfile { name = name, attributes = attributes, attributes_count = (nuint)pairs.Count });
        }
    }

    /// <summary>A game-defined value in a profile. Those of other kinds than its own read as 0, false or empty.</summary>
    public readonly struct AttributeValue
    {
        private readonly string? text;

        internal AttributeValue(AttributeKind kind, long integer = 0, double number = 0, string? text = "", bool flag = false) =>
            (Kind, Integer, Number, this.text, Flag) = (kind, integer, number, text, flag);

        /// <summary>Which of the others has its value.</summary>
        public AttributeKind Kind { get; }

        /// <summary>The value of an integer.</summary>
        public long Integer { get; }

        /// <summary>The value of a number.</summary>
        public double Number { get; }

        /// <summary>The value of a text.</summary>
        public string Text => text ?? "";

        /// <summary>The value of a flag.</summary>
        public bool Flag { get; }

        /// <summary>An integer.</summary>
        public static implicit operator AttributeValue(long value) => new AttributeValue(AttributeKind.Integer, integer: value);

        /// <summary>An integer, such as an id, which would else be rounded as a number. It throws from 2^63 on.</summary>
        public static implicit operator AttributeValue(ulong value) => checked((long)value);

        /// <summary>An integer.</summary>
        public static implicit operator AttributeValue(int value) => (long)value;

        /// <summary>An integer.</summary>
        public static implicit operator AttributeValue(uint value) => (long)value;

        /// <summary>An integer.</summary>
        public static implicit operator AttributeValue(ushort value) => (long)value;

        /// <summary>A number.</summary>
        public static implicit operator AttributeValue(double value) => new AttributeValue(AttributeKind.Number, number: value);

        /// <summary>A text.</summary>
        public static implicit operator AttributeValue(string value) => new AttributeValue(AttributeKind.Text, text: value);

        /// <summary>A flag.</summary>
        public static implicit operator AttributeValue(bool value) => new AttributeValue(AttributeKind.Flag, flag: value);
    }

    public readonly ref partial struct ProfileView
    {
        private const int MostBytes = 1024;

        /// <summary>Finds an attribute, and makes no garbage.</summary>
        public bool TryGet(string key, out ProfileAttribute attribute)
        {
            attribute = default;
            int length = Encoding.UTF8.GetByteCount(key);
            if (length > MostBytes)
            {
                return false;
            }
            Span<byte> wanted = stackalloc byte[length];
            Encoding.UTF8.GetBytes(key.AsSpan(), wanted);
            foreach (ProfileAttribute candidate in Attributes)
            {
                if (candidate.KeyUtf8.SequenceEqual(wanted))
                {
                    attribute = candidate;
                    return true;
                }
            }
            return false;
        }

        /// <summary>A copy of the name and attributes, to keep.</summary>
        public Profile ToProfile()
        {
            var profile = new Profile(Name);
            foreach (ProfileAttribute it in Attributes)
            {
                profile[it.Key] = new AttributeValue(it.Kind, it.Integer, it.Number, it.Text, it.Flag);
            }
            return profile;
        }
    }
}
