#nullable enable
namespace Tickshard
{
    /// <summary>How to reach a server. By default that is TLS for streams unless the server is on loopback, and UDP for rooms.</summary>
    public sealed class ConnectionOptions
    {
        /// <summary>Streams use TLS also on loopback. As by default, they trust the web's public roots.</summary>
        public bool Tls { get; set; }

        /// <summary>Streams never use TLS. It is for a private network whose server has <c>tls.elsewhere = true</c>.</summary>
        public bool WithoutTls { get; set; }

        /// <summary>Certificates in PEM. With them streams use TLS, and trust these.</summary>
        public string? TrustedPem { get; set; }

        /// <summary>Streams are WebSockets.</summary>
        public bool WebSocket { get; set; }

        /// <summary>A room goes over a stream at once, and not only when UDP gets no answer.</summary>
        public bool WithoutUdp { get; set; }

        internal static unsafe TksOptions* Write(ConnectionOptions? options, Scratch scratch) =>
            options == null ? null : scratch.One(new TksOptions
            {
                tls = Native.Bool(options.Tls),
                without_tls = Native.Bool(options.WithoutTls),
                websocket = Native.Bool(options.WebSocket),
                without_udp = Native.Bool(options.WithoutUdp),
                trusted_pem = scratch.Text(options.TrustedPem),
            });
    }
}
