#nullable enable
using System;

namespace Tickshard
{
    /// <summary>A copy of a list that the library lends in each frame, so that a span of it can outlive the native handle.</summary>
    internal sealed class CopiedList<T> where T : unmanaged
    {
        private T[] items = new T[64];
        private int count;

        public ReadOnlySpan<T> Span => new ReadOnlySpan<T>(items, 0, count);

        public unsafe void CopyFrom(void* first, nuint lentCount)
        {
            var lent = new ReadOnlySpan<T>(first, (int)lentCount);
            if (lent.Length > items.Length)
            {
                items = new T[2 * lent.Length];
            }
            lent.CopyTo(items);
            count = lent.Length;
        }
    }
}
