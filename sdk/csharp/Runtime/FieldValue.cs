#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;

namespace Tickshard
{
    /// <summary>
    /// The value of an arena's named field, or an item within one. It can be kept. Getting a flag, a number or a
    /// rotation makes no garbage, and getting any other kind makes a copy of all of it.
    /// </summary>
    /// <remarks>A value that is missing is of the kind <see cref="FieldKind.None"/>. Reading another kind's property throws.</remarks>
    public readonly struct FieldValue
    {
        private readonly long integer;
        private readonly double number;
        private readonly Rotation rotation;
        private readonly object? copy;

        internal unsafe FieldValue(TksFieldValue* raw)
        {
            Kind = raw->kind;
            integer = Kind == FieldKind.Flag ? raw->flag : raw->integer;
            number = raw->number;
            rotation = new Rotation(raw->rotation);
            copy = Kind switch
            {
                FieldKind.Text => Native.String(raw->text),
                FieldKind.Bytes => Native.Span(raw->bytes).ToArray(),
                FieldKind.List => CopyList(raw),
                FieldKind.Map => CopyMap(raw),
                _ => null,
            };
        }

        /// <summary>Which of the properties has the value.</summary>
        public FieldKind Kind { get; }

        /// <summary>False if there is no such field or key, or this client is not sent the field.</summary>
        public bool Exists => Kind != FieldKind.None;

        /// <summary>The value of a flag.</summary>
        public bool Flag => Of(FieldKind.Flag, integer != 0);

        /// <summary>The value of an integer.</summary>
        public long Integer => Of(FieldKind.Integer, integer);

        /// <summary>The value of a float.</summary>
        public double Number => Of(FieldKind.Number, number);

        /// <summary>The value of a rotation.</summary>
        public Rotation Rotation => Of(FieldKind.Rotation, rotation);

        /// <summary>The value of a text.</summary>
        public string Text => (string)Of(FieldKind.Text, copy)!;

        /// <summary>The value of game-defined data.</summary>
        public ReadOnlySpan<byte> Bytes => (byte[])Of(FieldKind.Bytes, copy)!;

        /// <summary>The items of a list.</summary>
        public IReadOnlyList<FieldValue> List => (FieldValue[])Of(FieldKind.List, copy)!;

        /// <summary>The items of a map, in the order of their keys.</summary>
        public IReadOnlyDictionary<string, FieldValue> Map => (SortedList<string, FieldValue>)Of(FieldKind.Map, copy)!;

        /// <summary>An item of a list.</summary>
        public FieldValue this[int index] => List[index];

        /// <summary>An item of a map. For a key that the map lacks, it does not <see cref="Exists">exist</see>.</summary>
        public FieldValue this[string key] => Map.TryGetValue(key, out FieldValue item) ? item : default;

        /// <summary>The value in words, for a log.</summary>
        public override string ToString() => Kind switch
        {
            FieldKind.Flag => Flag.ToString(),
            FieldKind.Integer => FormattableString.Invariant($"{integer}"),
            FieldKind.Number => FormattableString.Invariant($"{number}"),
            FieldKind.Rotation => rotation.ToString(),
            FieldKind.Text => Text,
            FieldKind.Bytes => BitConverter.ToString((byte[])copy!),
            FieldKind.List => $"[{string.Join(", ", List)}]",
            FieldKind.Map => $"{{{string.Join(", ", Map.Select(item => $"{item.Key}: {item.Value}"))}}}",
            _ => "none",
        };

        private static unsafe FieldValue[] CopyList(TksFieldValue* raw)
        {
            var list = new FieldValue[(int)raw->items_count];
            for (int index = 0; index < list.Length; index++)
            {
                list[index] = new FieldValue(raw->items + index);
            }
            return list;
        }

        private static unsafe SortedList<string, FieldValue> CopyMap(TksFieldValue* raw)
        {
            var map = new SortedList<string, FieldValue>((int)raw->items_count, StringComparer.Ordinal);
            for (TksFieldValue* item = raw->items; item < raw->items + raw->items_count; item++)
            {
                map[Native.String(item->key)] = new FieldValue(item);
            }
            return map;
        }

        private T Of<T>(FieldKind kind, T value) =>
            Kind == kind ? value : throw new InvalidOperationException($"the value's kind is {Kind}, and not {kind}");
    }

    public readonly ref partial struct FieldChange
    {
        /// <summary>Whether the field has this name. Unlike <see cref="Field"/>, it makes no garbage.</summary>
        public bool Is(string name) => FieldUtf8.SequenceEqual(FieldName.Encode(name, stackalloc byte[FieldName.StackBytes])[..^1]);
    }
}
