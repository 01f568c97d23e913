//! What the tests of the world share: a scene of every kind, and the backend's orders.

use serde_json::json;
use tickshard::sim::{Authority, Choice, Identity, Mount, Sim, Team, TeamId};
use tickshard_client::scene::{Destination, Event, Login, Position, Reason};
use tickshard_client::{InstanceId, PlayerId, SceneId, ZoneId};

use crate::city::{City, SEND};
use crate::stream_tickets::{SECRET, ticket};

pub const CITY: SceneId = SceneId(1);
pub const FIELD: SceneId = SceneId(2);
pub const PEAK: SceneId = SceneId(3);
pub const HALL: SceneId = SceneId(4);
pub const CRYPT: SceneId = SceneId(5);
pub const DREAM: SceneId = SceneId(6);

pub const REALM: &str = "
scenes = [
  { id = 1, name = 'city', kind = 'main' },
  { id = 2, name = 'field', kind = 'main', capacity = 3, max_lines = 2, spawn_x = 100, spawn_z = 0, spawn_radius = 5, max_x = 102, spawn_facing = -1 },
  { id = 3, name = 'peak', kind = 'main', cast_time_s = 2, requires = 'level >= 10' },
  { id = 4, name = 'hall', kind = 'guild' },
  { id = 5, name = 'crypt', kind = 'instance' },
  { id = 6, name = 'dream', kind = 'phase' },
]
portals = [
  { id = 1, scene = 'city', x = 50, z = 0, to_scene = 'field', to_x = -40, to_z = -40, to_facing = 90 },
  { id = 2, kind = 'npc', scene = 'city', x = 0, z = 0, to_scene = 'city', to_x = 900, to_z = 0 },
  { id = 3, kind = 'minimap', scene = 'city', to_scene = 'field' },
]";

pub fn realm() -> Sim {
    crate::sim(REALM)
}

pub fn who(peer: usize) -> Identity {
    Identity { zone: ZoneId(1), player: PlayerId(peer as u64) }
}

pub fn to(scene: SceneId) -> Option<Choice> {
    Some(Choice { scene, ..Choice::default() })
}

/// What a client was last told of its place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub scene: SceneId,
    pub line: u32,
    pub instance: InstanceId,
    pub position: Position,
    pub facing: f32,
    pub load: bool,
}

pub trait Realm {
    /// Logs the next player in with a ticket that has this level and guild.
    fn hero(&mut self, level: i64, guild: u64) -> usize;
    /// Asks for a transfer, and waits for the answer.
    fn go(&mut self, peer: usize, to: Destination) -> Result<Place, Reason>;
    /// Has the backend order one, and waits for it.
    fn send(
        &mut self,
        peer: usize,
        to: Option<Choice>,
        authority: Authority,
    ) -> Result<Place, Reason>;
    /// Takes a peer's events, and returns the last answer among them.
    fn answer(&mut self, peer: usize) -> Result<Place, Reason>;
    /// The first is the leader.
    fn team_up(&mut self, peers: &[usize], mounts: Vec<Mount>);
    /// The places taken or held in each open instance.
    fn places(&self) -> Vec<usize>;
}

impl Realm for Sim {
    fn hero(&mut self, level: i64, guild: u64) -> usize {
        let claims = json!({ "sub": self.peers.len().to_string(), "guild": guild.to_string(), "attrs": { "level": level } });
        self.log_in(Login::ticket(ticket(SECRET, claims)))
    }

    fn go(&mut self, peer: usize, to: Destination) -> Result<Place, Reason> {
        self.peers[peer].client.transfer(to).unwrap();
        self.advance(SEND * 2);
        self.answer(peer)
    }

    fn send(
        &mut self,
        peer: usize,
        to: Option<Choice>,
        authority: Authority,
    ) -> Result<Place, Reason> {
        self.backend().transfer(who(peer), to, false, authority).map_err(|it| it.reason())?;
        self.advance(SEND * 2);
        self.answer(peer)
    }

    fn answer(&mut self, peer: usize) -> Result<Place, Reason> {
        let answer = |event| match event {
            Event::Placed { scene, line, instance, position, facing, load, .. } => {
                Some(Ok(Place { scene, line, instance, position, facing, load }))
            }
            Event::TransferRefused { reason, .. }
            | Event::Refused { reason, .. }
            | Event::Closed { reason, .. } => Some(Err(reason)),
            _ => None,
        };
        self.take(peer).into_iter().rev().find_map(answer).unwrap_or(Err(Reason::Unknown))
    }

    fn team_up(&mut self, peers: &[usize], mounts: Vec<Mount>) {
        let members: Vec<_> = peers.iter().map(|&peer| who(peer).player).collect();
        self.backend()
            .set_team(
                TeamId(7),
                Team { code: None, zone: ZoneId(1), leader: members[0], members, mounts },
            )
            .unwrap();
    }

    fn places(&self) -> Vec<usize> {
        self.audit().unwrap();
        self.instances().map(|entry| entry.places.len()).collect()
    }
}
