#nullable enable
using System;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Tickshard
{
    /// <summary>
    /// A scene's stream or a room's link, which does nothing between calls. A method that returns a
    /// bool gives false if it cannot send now: the network is backed up, or the call is out of turn.
    /// </summary>
    public abstract class Connection : IDisposable
    {
        private readonly SafeHandle handle;
        private bool raising;

        private protected Connection(SafeHandle handle) => this.handle = handle;

        /// <summary>After <see cref="Dispose"/> no event is raised, and calls throw.</summary>
        public bool IsDisposed { get; private set; }

        /// <summary>
        /// Reads what has come, raises its events on this thread, and sends what is waiting. Call it once a frame.
        /// Within a handler it only reads and sends. If a handler throws, the next call goes on from there.
        /// </summary>
        public void Poll()
        {
            using Lease lease = Hold();
            Native.Done(Exchange(lease.Pointer));
            if (!BeginRaising())
            {
                return;
            }
            try
            {
                RaiseDue(lease.Pointer);
            }
            finally
            {
                EndRaising();
            }
            Native.Done(Exchange(lease.Pointer));
        }

        /// <summary>
        /// Tries once to send what is waiting, and closes the socket. That is neither a logout nor leaving a room.
        /// Within a handler, its argument stays good until it returns.
        /// </summary>
        public void Dispose()
        {
            lock (handle)
            {
                if (!IsDisposed)
                {
                    IsDisposed = true;
                    Exchange(handle.DangerousGetHandle());
                    handle.Dispose();
                }
            }
        }

        private protected abstract Status Exchange(IntPtr self);

        private protected abstract void RaiseDue(IntPtr self);

        /// <summary>False within a handler, whose argument would not survive the taking of another.</summary>
        private protected bool BeginRaising() => !raising && (raising = true);

        private protected void EndRaising() => raising = false;

        private protected Lease Hold() => new Lease(this);

        /// <summary>A connect cannot be interrupted, so one that is cancelled is closed when it is through.</summary>
        private protected static async Task<T> OpenAsync<T>(Func<T> open, CancellationToken cancellation)
            where T : Connection
        {
            Task<T> opening = Task.Run(open, cancellation);
            var cancelled = new TaskCompletionSource<T>(TaskCreationOptions.RunContinuationsAsynchronously);
            using (cancellation.Register(() => cancelled.TrySetCanceled(cancellation)))
            {
                Task<T> first = await Task.WhenAny(opening, cancelled.Task).ConfigureAwait(false);
                if (first != opening)
                {
                    _ = opening.ContinueWith(Discard, TaskScheduler.Default);
                }
                return await first.ConfigureAwait(false);
            }

            static void Discard(Task<T> late)
            {
                if (late.Exception == null && !late.IsCanceled)
                {
                    late.Result.Dispose();
                }
            }
        }

        /// <summary>Keeps the native handle alive, and other threads out of it, for a call and the handlers within it.</summary>
        private protected readonly ref struct Lease
        {
            private readonly SafeHandle handle;

            public Lease(Connection connection)
            {
                handle = connection.handle;
                Monitor.Enter(handle);
                if (connection.IsDisposed)
                {
                    Monitor.Exit(handle);
                    throw new ObjectDisposedException(nameof(Connection));
                }
                bool added = false;
                handle.DangerousAddRef(ref added);
            }

            public IntPtr Pointer => handle.DangerousGetHandle();

            public void Dispose()
            {
                handle.DangerousRelease();
                Monitor.Exit(handle);
            }
        }

        /// <summary>Frees the native handle, also of a connection that nobody disposed of.</summary>
        private protected sealed class NativeHandle : SafeHandle
        {
            private readonly Action<IntPtr> free;

            public NativeHandle(IntPtr pointer, Action<IntPtr> free) : base(IntPtr.Zero, ownsHandle: true)
            {
                this.free = free;
                SetHandle(pointer);
            }

            public override bool IsInvalid => handle == IntPtr.Zero;

            protected override bool ReleaseHandle()
            {
                free(handle);
                return true;
            }
        }
    }
}
