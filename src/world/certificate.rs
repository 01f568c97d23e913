//! The certificate that the shards serve TLS with, and replacing it while the server runs.

use super::shards::Shards;
use crate::config::Tls;
use crate::messages::ToShard;

/// `None` if the server has no certificate.
pub struct Certificate(pub Option<Tls>);

impl Certificate {
    /// Streams that are open keep the certificate that they were opened with.
    pub fn replace(&mut self, shards: &mut Shards, new: Tls) {
        if self.0.replace(new.clone()).is_none_or(|old| !old.is_same(&new)) {
            tracing::info!("the certificate was renewed");
            for shard in 0..shards.count() {
                shards.send(shard, ToShard::Certificate(new.served.clone()));
            }
        }
    }

    /// Replaces the certificate `old`, unless a reload has done so meanwhile.
    pub fn renew(&mut self, shards: &mut Shards, old: &Tls, new: Tls) {
        if self.0.as_ref().is_some_and(|present| present.is_same(old)) {
            self.replace(shards, new);
        }
    }
}
