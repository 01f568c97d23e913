#nullable enable
using System;
using System.Text;

namespace Tickshard
{
    /// <summary>The C library. Its functions are in the generated half; this half reads what they give.</summary>
    internal static unsafe partial class Native
    {
#if UNITY_IOS && !UNITY_EDITOR
        private const string Library = "__Internal";
#else
        private const string Library = "tickshard_c";
#endif

        /// <summary>Whether it was done. What a game meets in normal play is no exception, which would be garbage.</summary>
        public static bool Done(Status status) => status switch
        {
            Status.Ok => true,
            Status.Nothing or Status.Backlog or Status.OutOfTurn => false,
            _ => throw new TickshardException(status, String(tks_last_error())),
        };

        /// <summary>An older library would lend structs that are shorter than these.</summary>
        public static void RequireVersion()
        {
            uint found = tks_abi_version();
            if (found < AbiVersion)
            {
                string message = $"the native library has version {found} of the ABI, and this package needs {AbiVersion}";
                throw new TickshardException(Status.Internal, message);
            }
        }

        /// <summary>The library would read such a text only up to its NUL.</summary>
        public static void RequireNoNul(string text)
        {
            if (text.IndexOf('\0') >= 0)
            {
                throw new TickshardException(Status.Invalid, "a text has a NUL in it");
            }
        }

        public static ReadOnlySpan<byte> Span(TksBytes bytes) => new ReadOnlySpan<byte>(bytes.data, (int)bytes.size);

        public static ReadOnlySpan<byte> Span(byte* text)
        {
            int length = 0;
            while (text[length] != 0)
            {
                length++;
            }
            return new ReadOnlySpan<byte>(text, length);
        }

        public static string String(byte* text) => Encoding.UTF8.GetString(text, Span(text).Length);

        /// <summary>A server can name a time that no TimeSpan holds.</summary>
        public static TimeSpan Time(ulong microseconds) => new TimeSpan((long)Math.Min(microseconds, long.MaxValue / 10) * 10);

        public static byte Bool(bool value) => value ? (byte)1 : (byte)0;

        public static Exception WrongKind() => new InvalidOperationException("the event is of another kind");
    }
}
