//! Passes. A server gives one to a player whom it redirects, so that the next server knows who the
//! player is and where it stood.
//!
//! A pass is signed with the ticket secret, which servers that redirect to each other share, or
//! else with their cluster's secret.

use std::time::Duration;

use prost::Message;
use ring::hmac;
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{EntryId, PlayerId, SceneId, ZoneId};

use crate::messages::Identity;
use crate::scene::Pose;
use crate::world::admission::Rights;
use crate::world::directory::{LobbyState, Searches};
use crate::world::journal::{HostId, SavedPosition};

pub const LIFETIME: Duration = Duration::from_secs(120);
const TAG_BYTES: usize = 32;

/// How a pass for a resume begins. No signed pass begins with these bytes.
const RESUME: &[u8] = b"resume ";

/// Servers of different releases read each other's, so a tag never changes its meaning.
#[derive(Message)]
struct Pass {
    #[prost(uint64, tag = "1")]
    expires_s: u64,
    #[prost(uint32, tag = "2")]
    zone: u32,
    #[prost(uint64, tag = "3")]
    player: u64,
    #[prost(message, required, tag = "4")]
    signed: wire::Profile,
    #[prost(uint64, optional, tag = "5")]
    guild: Option<u64>,
    #[prost(fixed64, repeated, tag = "6")]
    guest_of: Vec<u64>,
    /// The player's last main scene, or 0.
    #[prost(uint32, tag = "7")]
    scene: u32,
    /// In hundredths of a unit.
    #[prost(sint32, repeated, tag = "8")]
    position: Vec<i32>,
    #[prost(float, tag = "9")]
    facing: f32,
    /// When the player stood there, since 1970.
    #[prost(uint64, tag = "10")]
    at_ms: u64,
    #[prost(uint64, tag = "11")]
    left: u64,
    #[prost(uint32, optional, tag = "12")]
    waived: Option<u32>,
    /// If this is not empty, the next server finds the player's number in its own store.
    #[prost(string, tag = "13")]
    account: String,
    #[prost(message, optional, tag = "14")]
    private: Option<wire::Profile>,
    #[prost(bool, tag = "15")]
    no_scene: bool,
    #[prost(uint32, optional, tag = "16")]
    last_search: Option<u32>,
    #[prost(fixed64, optional, tag = "17")]
    earlier_entry: Option<u64>,
}

/// What a ticket or a pass vouches for.
pub struct Voucher {
    pub identity: Identity,
    pub rights: Rights,
    pub lobby: LobbyState,
    pub last_main: Option<SavedPosition>,
    /// When a pass made from this expires, since 1970.
    pub expires: Duration,
    /// The host that gave up the player's zone. The player is not to be sent back to it.
    pub left: HostId,
}

/// A pass that takes a resume to the host which can check its token. It needs no signature.
pub fn for_resume(resume: wire::Resume) -> Vec<u8> {
    // The client may bring the pass more than once, and counts its visits afresh.
    [RESUME, &wire::Resume { visit: 0, attempt: 0, ..resume }.encode_to_vec()].concat()
}

pub fn as_resume(pass: &[u8]) -> Option<wire::Resume> {
    wire::Resume::decode(pass.strip_prefix(RESUME)?).ok()
}

/// The keys that a pass may be signed with. The first one signs.
pub struct Passes(Vec<hmac::Key>);

impl Passes {
    pub fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Self {
        let key = |bytes: &[u8]| hmac::Key::new(hmac::HMAC_SHA256, bytes);
        // The keys are derived, so that no pass can be taken for a ticket.
        let derive =
            |secret: &str| key(hmac::sign(&key(secret.as_bytes()), b"tickshard pass").as_ref());
        Self(secrets.map(derive).collect())
    }

    /// Adds a key, which signs from now on if it `is_first`.
    pub fn add(&mut self, secret: &str, is_first: bool) {
        let at = if is_first { 0 } else { self.0.len() };
        self.0.splice(at..at, Self::new([secret].into_iter()).0);
    }

    pub fn can_sign(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn sign(&self, voucher: Voucher) -> Vec<u8> {
        let Voucher { identity, rights, lobby, last_main, expires, left } = voucher;
        let Pose { position: Point { x, y, z }, facing } =
            last_main.map(|last| last.pose).unwrap_or_default();
        let pass = Pass {
            expires_s: expires.as_secs(),
            left: left.0,
            zone: identity.zone.0,
            player: identity.player.0,
            account: rights.account.map(|account| account.to_string()).unwrap_or_default(),
            signed: rights.signed,
            private: Some(rights.private),
            guild: rights.guild,
            guest_of: rights.guest_of,
            waived: rights.waived.map(|scene| scene.0),
            no_scene: lobby.no_scene,
            last_search: lobby.searches.map(|searches| searches.last),
            earlier_entry: lobby.searches.and_then(|searches| Some(searches.earlier_entry?.0)),
            scene: last_main.map_or(0, |last| last.scene.0),
            position: vec![x, y, z],
            facing: facing.degrees(),
            at_ms: last_main.map_or(0, |last| last.at.as_millis() as u64),
        };
        let mut bytes = pass.encode_to_vec();
        bytes.extend(hmac::sign(&self.0[0], &bytes).as_ref());
        bytes
    }

    pub fn check(&self, since_1970: Duration, bytes: &[u8]) -> Result<Voucher, Refusal> {
        let signed = bytes.split_last_chunk::<TAG_BYTES>();
        let signed = signed
            .filter(|(body, tag)| self.0.iter().any(|key| hmac::verify(key, body, *tag).is_ok()));
        let pass = signed.and_then(|(body, _)| Pass::decode(body).ok());
        let pass = pass.ok_or_else(|| {
            Refusal::new(
                Reason::BadTicket,
                "the pass is not signed with a ticket secret of this server",
            )
        })?;
        if since_1970.as_secs() > pass.expires_s {
            return Err(Refusal::new(Reason::TicketExpired, "the pass has expired"));
        }
        let last_main = match pass.position[..] {
            [x, y, z] if pass.scene != 0 => {
                let pose = Pose {
                    position: Point { x, y, z },
                    facing: Facing::round(pass.facing).unwrap_or_default(),
                };
                Some(SavedPosition {
                    scene: SceneId(pass.scene),
                    line: 0,
                    pose,
                    at: Duration::from_millis(pass.at_ms),
                })
            }
            _ => None,
        };
        let rights = Rights {
            account: pass.account.parse().ok(),
            signed: pass.signed,
            private: pass.private.unwrap_or_default(),
            guild: pass.guild,
            guest_of: pass.guest_of,
            waived: pass.waived.map(SceneId),
        };
        let identity = Identity { zone: ZoneId(pass.zone), player: PlayerId(pass.player) };
        let earlier_entry = pass.earlier_entry.map(EntryId);
        let searches = pass.last_search.map(|last| Searches { last, earlier_entry });
        Ok(Voucher {
            identity,
            rights,
            lobby: LobbyState { no_scene: pass.no_scene, searches },
            last_main,
            expires: Duration::from_secs(pass.expires_s),
            left: HostId(pass.left),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::world::fixture::player;

    #[test]
    fn a_pass_opens_with_any_known_secret_until_it_expires() {
        let rights = Rights { guild: Some(5), ..Rights::default() };
        let voucher = Voucher {
            identity: player(1),
            rights,
            lobby: LobbyState::default(),
            last_main: None,
            expires: LIFETIME,
            left: HostId(3),
        };
        let pass = Passes::new(["old"].into_iter()).sign(voucher);
        let check = |secrets: &[&str], at| {
            let checked = Passes::new(secrets.iter().copied()).check(at, &pass);
            checked.map(|voucher| (voucher.rights.guild, voucher.left)).map_err(|why| why.reason())
        };
        assert_eq!(check(&["new", "old"], LIFETIME), Ok((Some(5), HostId(3))));
        assert_eq!(check(&["new"], LIFETIME), Err(Reason::BadTicket));
        assert_eq!(check(&["old"], 2 * LIFETIME), Err(Reason::TicketExpired));
    }
}
