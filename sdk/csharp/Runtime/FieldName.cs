#nullable enable
using System;
using System.Text;

namespace Tickshard
{
    /// <summary>Passes a field's name to the library with no garbage, since a game reads fields in every frame.</summary>
    internal static class FieldName
    {
        public const int StackBytes = 256;

        /// <summary>The name as UTF-8 with a NUL after it. It is in <paramref name="buffer"/> if it fits there.</summary>
        public static Span<byte> Encode(string name, Span<byte> buffer)
        {
            Native.RequireNoNul(name ?? throw new TickshardException(Status.Invalid, "`name` is null"));
            int length = Encoding.UTF8.GetByteCount(name);
            Span<byte> text = length < buffer.Length ? buffer.Slice(0, length + 1) : new byte[length + 1];
            text[Encoding.UTF8.GetBytes(name.AsSpan(), text)] = 0;
            return text;
        }
    }
}
