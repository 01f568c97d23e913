//! The keys `io` and `udp`, which choose the kernel interfaces that shards use.

/// How shards wait for their sockets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Io {
    /// io_uring, or epoll with a warning where that is blocked
    #[default]
    Auto,
    /// io_uring, or fail
    Uring,
    /// epoll
    Epoll,
}

impl Io {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Uring => "uring",
            Self::Epoll => "epoll",
        }
    }
}

/// How shards send their datagrams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum UdpMode {
    /// Through their UDP sockets
    #[default]
    Sockets,
    /// Through AF_XDP, past the kernel's stack and so past its firewall and NAT
    Xdp,
}
