//! One simulated player. It keeps what its client has been told, and checks that each event could
//! be right.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickshard_client::scene::{Event, Interest, Motion, Position, Reason, Who};
use tickshard_proto::{InstanceId, PlayerId, Time, ZoneId};

use super::outcome::CheckResult;
use super::yard;
use crate::messages::Identity;
use crate::tools::sim::Sim;

/// How long a login that its client has abandoned may still be on its way to the world.
pub const STALE_LOGIN: Duration = Duration::from_secs(8);

pub struct SimPlayer {
    pub identity: Identity,
    pub process: Option<PlayerProcess>,
    /// Until this time, the login of an earlier process may still arrive and replace the present
    /// one.
    pub stale_login_until: Time,
    /// Until this time, the player may rightly be removed: it was kicked, or its scene was closed
    /// and there may be no other to move it to.
    pub removable_until: Time,
    pub seat_token: Option<String>,
    /// The data of the backend's messages that none of the player's processes has received. Each
    /// message's data is unique.
    pub unreceived: BTreeSet<Vec<u8>>,
}

/// One run of a player's game, with its own client.
#[derive(Default)]
pub struct PlayerProcess {
    pub peer: usize,
    /// The login asked for a scene, whose conditions the player may not meet.
    pub names_scene: bool,
    pub place: Option<(InstanceId, Interest)>,
    pub position: Position,
    /// The player is in the scene that has a map.
    pub is_in_yard: bool,
    /// Since the client last heard where it is, it has reported a step that may be refused.
    pub may_be_corrected: bool,
    /// The first such step has to be refused.
    pub must_be_corrected: bool,
    pub view: BTreeMap<PlayerId, Position>,
    /// `Arrived` has come since the last placement.
    pub has_view: bool,
    pub is_transferring: bool,
    /// The stream was cut, and has not been resumed yet.
    pub is_cut: bool,
    pub is_logging_out: bool,
    /// When the game will have finished loading its map.
    pub loading_until: Option<Time>,
    /// The backend's messages to this process.
    pub from_backend: MessageCounts,
    /// The process's messages to its own player. A refused one counts as received.
    pub to_self: MessageCounts,
    /// The numbers of those that the client has reported as undelivered.
    pub undelivered: BTreeSet<u32>,
}

/// Each message's kind is its number, so a gap or a repeat shows as soon as the next arrives.
#[derive(Default)]
pub struct MessageCounts {
    pub sent: u32,
    pub received: u32,
}

impl SimPlayer {
    pub fn new(index: usize) -> Self {
        let identity = Identity { zone: ZoneId(1), player: PlayerId(index as u64 + 1) };
        let (process, stale_login_until, removable_until, seat_token, unreceived) =
            Default::default();
        Self { identity, process, stale_login_until, removable_until, seat_token, unreceived }
    }

    pub fn is_waiting(&self) -> bool {
        let Some(process) = &self.process else { return false };
        !process.has_view || process.is_transferring || process.is_cut || process.is_logging_out
    }

    pub fn handle_events(&mut self, sim: &mut Sim, random: &mut fastrand::Rng) -> CheckResult {
        let Some(process) = &mut self.process else { return Ok(()) };
        let (now, peer) = (sim.now, &mut sim.peers[process.peer]);
        for event in std::mem::take(&mut peer.events) {
            match event {
                Event::Placed { scene, instance, interest, position, load, .. } => {
                    process.is_in_yard = scene == yard::CITY;
                    process.put(position)?;
                    process.loading_until =
                        load.then(|| now + Duration::from_millis(random.u64(..300)));
                    process.place = Some((instance, interest));
                    (process.has_view, process.is_transferring) = (false, false);
                    process.is_cut = false;
                    process.view.clear();
                }
                Event::Jumped { position, .. } => {
                    process.put(position)?;
                    (process.has_view, process.is_transferring) = (false, false)
                }
                Event::Corrected { reason: Reason::OffMap, position, .. }
                    if process.may_be_corrected =>
                {
                    process.put(position)?
                }
                Event::Arrived => process.has_view = true,
                Event::TransferRefused { .. } => process.is_transferring = false,
                Event::Seated { token, .. } => self.seat_token = Some(token),
                Event::Dropped { .. } if process.is_cut => {}
                // A scene refuses messages from its rules' panic until it closes.
                Event::Refused { reason: Reason::Vetoed, .. } if now < self.removable_until => {
                    process.to_self.received += 1
                }
                Event::Undelivered { kind, .. } => _ = process.undelivered.insert(kind),
                Event::Closed { reason, .. } | Event::Refused { reason, .. } => {
                    let is_removable = now < self.removable_until;
                    let may_be_replaced = now < self.stale_login_until;
                    let is_expected = match reason {
                        Reason::LoggedOut => process.is_logging_out,
                        Reason::Disconnected => process.is_cut,
                        Reason::Replaced => may_be_replaced,
                        Reason::Gone => process.is_cut && (is_removable || may_be_replaced),
                        Reason::Kicked | Reason::Barred | Reason::RulesFailed => is_removable,
                        Reason::Full => process.place.is_none() || is_removable,
                        Reason::Condition => process.place.is_none() && process.names_scene,
                        _ => false,
                    };
                    if !is_expected {
                        return Err(format!("it was turned away as {reason:?}"));
                    }
                    let mut unanswered = process.to_self.received..process.to_self.sent;
                    if !unanswered.all(|kind| process.undelivered.contains(&kind)) {
                        return Err("it was not told of a message that it sent in vain".into());
                    }
                    if process.place.is_none() {
                        self.stale_login_until = now + STALE_LOGIN;
                    }
                    (peer.hung_up, self.process) = (true, None);
                    return Ok(());
                }
                other => {
                    if let Event::Message { sender: None, data, .. } = &other {
                        self.unreceived.remove(data);
                    }
                    process.check_event(self.identity.player, other)?
                }
            }
        }
        if process.loading_until.take_if(|until| now >= *until).is_some() {
            peer.client.ready();
        }
        Ok(())
    }
}

impl PlayerProcess {
    /// The client has reported a step.
    pub fn note_step(&mut self, to: Position) {
        let from = std::mem::replace(&mut self.position, to);
        if self.is_in_yard && !self.may_be_corrected {
            self.must_be_corrected = yard::must_be_refused(from, to);
            self.may_be_corrected = yard::may_be_refused(from, to);
        }
    }

    /// The server has said where the player is.
    fn put(&mut self, position: Position) -> CheckResult {
        (self.position, self.may_be_corrected, self.must_be_corrected) = (position, false, false);
        match !self.is_in_yard || yard::is_outside_walls(&Motion::stopped(position, 0.0)) {
            true => Ok(()),
            false => Err(format!("it was put into a wall, at {position:?}")),
        }
    }

    fn check_event(&mut self, me: PlayerId, event: Event) -> CheckResult {
        let cap = self.place.map_or(usize::MAX, |(_, interest)| view_cap(interest));
        let is_valid = match &event {
            Event::Appeared { motion, .. } | Event::Moved { motion, .. }
                if self.is_in_yard && !yard::is_outside_walls(motion) =>
            {
                false
            }
            Event::Appeared { who: Who::Player(player), motion, .. } => {
                *player != me
                    && self.view.insert(*player, motion.position).is_none()
                    && self.view.len() <= cap
            }
            Event::Moved { who: Who::Player(player), motion, .. } => {
                self.view.insert(*player, motion.position).is_some()
            }
            Event::Left { who: Who::Player(player), .. } => self.view.remove(player).is_some(),
            Event::Message { sender, kind, .. } => {
                let counts =
                    if sender.is_none() { &mut self.from_backend } else { &mut self.to_self };
                *kind == std::mem::replace(&mut counts.received, kind + 1)
            }
            Event::Appeared { who: Who::Npc(_), .. }
            | Event::Moved { who: Who::Npc(_), .. }
            | Event::Left { who: Who::Npc(_), .. }
            | Event::ProfileChanged { .. }
            | Event::TeamChanged { .. }
            | Event::Casting { .. } => true,
            _ => false,
        };
        if is_valid { Ok(()) } else { Err(format!("it should not have got {event:?}")) }
    }
}

pub fn view_cap(interest: Interest) -> usize {
    match interest {
        Interest::Grid { view_cap, .. } | Interest::Radius { view_cap, .. } => view_cap,
        _ => usize::MAX,
    }
}
