#nullable enable
using System;

namespace Tickshard
{
    /// <summary>A call was wrong, or a connection or a file could not be had. What a server does is an event, never this.</summary>
    public sealed class TickshardException : Exception
    {
        internal TickshardException(Status status, string message) : base(message) => Status = status;

        /// <summary>The kind of failure.</summary>
        public Status Status { get; }
    }
}
