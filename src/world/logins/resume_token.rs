//! Resume tokens. A token names its player and its host, so that any host can tell where a resume
//! belongs, and ends in a secret that only the player's own host knows.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use tickshard_proto::{PlayerId, ZoneId};

use crate::messages::Identity;
use crate::world::journal::HostId;

/// No token that a server makes is longer.
const MOST_BYTES: usize = 80;

pub fn new(Identity { zone, player }: Identity, host: HostId, secret: [u8; 16]) -> String {
    format!("{zone}.{player}.{host}.{}", BASE64_URL_SAFE_NO_PAD.encode(secret))
}

/// The player and the host that a token names.
pub fn parse(token: &str) -> Option<(Identity, HostId)> {
    let mut parts = token.split('.').filter(|_| token.len() <= MOST_BYTES);
    let zone = ZoneId(parts.next()?.parse().ok()?);
    let player = PlayerId(parts.next()?.parse().ok()?);
    Some((Identity { zone, player }, HostId(parts.next()?.parse().ok()?)))
}

/// Compares hashes, so that the time which it takes tells nothing of the right token.
pub fn matches(token: &str, expected: &str) -> bool {
    let hash = |token: &str| digest(&SHA256, token.as_bytes());
    hash(token).as_ref() == hash(expected).as_ref()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_token_names_its_player_and_host() {
        let identity = Identity { zone: ZoneId(u32::MAX), player: PlayerId(u64::MAX) };
        let token = new(identity, HostId(u64::MAX), [7; 16]);
        assert_eq!(parse(&token), Some((identity, HostId(u64::MAX))));
        assert_eq!(parse(&token.repeat(2)), None);
        assert_eq!(parse("1.two.3.secret"), None);
    }
}
