//! Passes: what a server gives a player whom it sends to another, so that that takes it in as who and where it was.
//!
//! They are signed with the ticket secret, which servers that redirect to each other share, or else with their cluster's.

use std::time::Duration;

use prost::Message;
use ring::hmac;
use tickshard_proto::moves::{Facing, Point};
use tickshard_proto::wire::{self, Reason, Refusal};
use tickshard_proto::{PlayerId, SceneId, ZoneId};

use super::players::Rights;
use super::{HostId, Spot};
use crate::config::Config;
use crate::messages::Identity;
use crate::scene::Pose;

pub const LIFETIME: Duration = Duration::from_secs(120);
const TAG_BYTES: usize = 32;

/// No signed pass begins so.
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
    /// Of its last main scene, or 0.
    #[prost(uint32, tag = "7")]
    scene: u32,
    /// In hundredths.
    #[prost(sint32, repeated, tag = "8")]
    position: Vec<i32>,
    #[prost(float, tag = "9")]
    facing: f32,
    /// When it stood there, since 1970.
    #[prost(uint64, tag = "10")]
    at_ms: u64,
    #[prost(uint64, tag = "11")]
    left: u64,
    #[prost(uint32, optional, tag = "12")]
    waived: Option<u32>,
}

/// What a pass says.
pub struct Bearer {
    pub identity: Identity,
    pub rights: Rights,
    pub spot: Option<Spot>,
    /// Since 1970.
    pub expires: Duration,
    /// The host of a cluster that gave up its zone, and to which it is not to be sent back.
    pub left: HostId,
}

/// Takes a resume to the host that can check its token, and so needs no signature.
pub fn for_resume(resume: wire::Resume) -> Vec<u8> {
    // Its client may bring it more than once, and counts its visits afresh.
    [RESUME, &wire::Resume { visit: 0, attempt: 0, ..resume }.encode_to_vec()].concat()
}

pub fn as_resume(pass: &[u8]) -> Option<wire::Resume> {
    wire::Resume::decode(pass.strip_prefix(RESUME)?).ok()
}

/// The first key signs.
pub struct Passes(Vec<hmac::Key>);

impl Passes {
    pub fn new(config: &Config) -> Self {
        let mut passes = Self(Vec::new());
        config.signing_secrets().for_each(|secret| passes.add(secret));
        passes
    }

    pub fn add(&mut self, secret: &str) {
        // Derived, so that no pass can be taken for a ticket.
        let tag =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), b"tickshard pass");
        self.0.push(hmac::Key::new(hmac::HMAC_SHA256, tag.as_ref()));
    }

    pub fn can_sign(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn sign(&self, Bearer { identity, rights, spot, expires, left }: Bearer) -> Vec<u8> {
        let Pose { position: Point { x, y, z }, facing } =
            spot.map(|spot| spot.pose).unwrap_or_default();
        let pass = Pass {
            expires_s: expires.as_secs(),
            left: left.0,
            zone: identity.zone.0,
            player: identity.player.0,
            signed: rights.signed,
            guild: rights.guild,
            guest_of: rights.guest_of,
            waived: rights.waived.map(|scene| scene.0),
            scene: spot.map_or(0, |spot| spot.scene.0),
            position: vec![x, y, z],
            facing: facing.degrees(),
            at_ms: spot.map_or(0, |spot| spot.at.as_millis() as u64),
        };
        let mut bytes = pass.encode_to_vec();
        bytes.extend(hmac::sign(&self.0[0], &bytes).as_ref());
        bytes
    }

    pub fn check(&self, since_1970: Duration, bytes: &[u8]) -> Result<Bearer, Refusal> {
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
        let spot = match pass.position[..] {
            [x, y, z] if pass.scene != 0 => {
                let pose = Pose {
                    position: Point { x, y, z },
                    facing: Facing::round(pass.facing).unwrap_or_default(),
                };
                Some(Spot {
                    scene: SceneId(pass.scene),
                    line: 0,
                    pose,
                    at: Duration::from_millis(pass.at_ms),
                })
            }
            _ => None,
        };
        let rights = Rights {
            signed: pass.signed,
            guild: pass.guild,
            guest_of: pass.guest_of,
            waived: pass.waived.map(SceneId),
        };
        let identity = Identity { zone: ZoneId(pass.zone), player: PlayerId(pass.player) };
        Ok(Bearer {
            identity,
            rights,
            spot,
            expires: Duration::from_secs(pass.expires_s),
            left: HostId(pass.left),
        })
    }
}
