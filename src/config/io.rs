//! The `io` key, which chooses the kernel interface that shards use.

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
