//! Where a client looks for its room: at the host that it last heard of, and while no stream reaches
//! that one, at the other hosts that its token names.

use tickshard_proto::wire::Relocation;
use tickshard_proto::{MOVES_REVISION, RESUMES_REVISION, SeatAddress, SeatToken};

pub(crate) struct Hosts {
    pub address: SeatAddress,
    /// The first is the one in use.
    names: Vec<String>,
    /// The program sends to whichever host is in use. Otherwise it knows only the token's own.
    pub follows_moves: bool,
}

impl Hosts {
    pub fn new(token: SeatToken) -> Self {
        let names = [token.server].into_iter().chain(token.other_hosts).collect();
        Self { address: token.address, names, follows_moves: false }
    }

    pub fn current(&self) -> &str {
        &self.names[0]
    }

    pub fn revision(&self) -> u8 {
        if self.follows_moves { MOVES_REVISION } else { RESUMES_REVISION }
    }

    pub fn try_next(&mut self) {
        self.names.rotate_left(self.follows_moves.into());
    }

    pub fn relocate(&mut self, Relocation { address, shard }: Relocation) {
        self.address.shard = shard as u8;
        if self.follows_moves && !address.is_empty() {
            self.names.retain(|name| *name != address);
            self.names.insert(0, address);
            self.names.truncate(MOST_HOSTS);
        }
    }
}

const MOST_HOSTS: usize = 8;
