//! One player of the hunt: what its client knows, and whether what it is told can be right.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tickshard_client::scene::{Event, Interest, Position, Reason, Who};
use tickshard_proto::{InstanceId, PlayerId, Time, ZoneId};

use super::Verdict;
use crate::messages::Identity;
use crate::tools::sim::Sim;

/// How long a login that was given up on may still be on its way to the world.
pub const STRAY: Duration = Duration::from_secs(8);

pub struct Actor {
    pub identity: Identity,
    pub client: Option<Client>,
    /// Until then, an earlier client's login may yet replace this one's.
    pub stray_until: Time,
    /// Until then, it may be kicked out, or find no scene to be moved to.
    pub doomed_until: Time,
    pub seat_token: Option<String>,
    /// The data of the backend's messages that none of its clients has got. No two have the same.
    pub unheard: BTreeSet<Vec<u8>>,
}

/// One process of a player.
#[derive(Default)]
pub struct Client {
    pub peer: usize,
    /// Its login names a scene, whose conditions it may not meet.
    pub names_scene: bool,
    pub place: Option<(InstanceId, Interest)>,
    pub position: Position,
    pub view: BTreeMap<PlayerId, Position>,
    /// It has had its view since it was last placed.
    pub arrived: bool,
    pub asking: bool,
    /// Its stream was cut, and is not yet resumed.
    pub cut: bool,
    pub logging_out: bool,
    /// When the map that it is loading will be loaded.
    pub loading_until: Option<Time>,
    /// The backend's messages that were sent to it, and that it got.
    pub told: (u32, u32),
    /// Its messages to itself that it sent, and that it got or was refused.
    pub echoed: (u32, u32),
    /// Those that it has been told were not delivered.
    pub undelivered: BTreeSet<u32>,
}

impl Actor {
    pub fn new(index: usize) -> Self {
        let identity = Identity { zone: ZoneId(1), player: PlayerId(index as u64 + 1) };
        Self {
            identity,
            client: None,
            stray_until: Time::ZERO,
            doomed_until: Time::ZERO,
            seat_token: None,
            unheard: BTreeSet::new(),
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.client.as_ref().is_some_and(|it| !it.arrived || it.asking || it.cut || it.logging_out)
    }

    pub fn listen(&mut self, sim: &mut Sim, random: &mut fastrand::Rng) -> Verdict {
        let Some(client) = &mut self.client else { return Ok(()) };
        let (now, peer) = (sim.now, &mut sim.peers[client.peer]);
        for event in std::mem::take(&mut peer.events) {
            match event {
                Event::Placed { instance, interest, position, load, .. } => {
                    client.loading_until =
                        load.then(|| now + Duration::from_millis(random.u64(..300)));
                    (client.place, client.position) = (Some((instance, interest)), position);
                    (client.arrived, client.asking, client.cut) = (false, false, false);
                    client.view.clear();
                }
                Event::Jumped { position, .. } => {
                    (client.position, client.arrived, client.asking) = (position, false, false)
                }
                Event::Arrived => client.arrived = true,
                Event::TransferRefused { .. } => client.asking = false,
                Event::Seated { token, .. } => self.seat_token = Some(token),
                Event::Dropped { .. } if client.cut => {}
                // Between its rules' panic and its closing, a scene takes no message.
                Event::Refused { reason: Reason::Vetoed, .. } if now < self.doomed_until => {
                    client.echoed.1 += 1
                }
                Event::Undelivered { kind, .. } => _ = client.undelivered.insert(kind),
                Event::Closed { reason, .. } | Event::Refused { reason, .. } => {
                    let expected = match reason {
                        Reason::LoggedOut => client.logging_out,
                        Reason::Disconnected => client.cut,
                        Reason::Replaced => now < self.stray_until,
                        Reason::Gone => client.cut && now < self.doomed_until.max(self.stray_until),
                        Reason::Kicked | Reason::Barred | Reason::RulesFailed => {
                            now < self.doomed_until
                        }
                        Reason::Full => client.place.is_none() || now < self.doomed_until,
                        Reason::Condition => client.place.is_none() && client.names_scene,
                        _ => false,
                    };
                    if !expected {
                        return Err(format!("it was turned away as {reason:?}"));
                    }
                    if !(client.echoed.1..client.echoed.0)
                        .all(|kind| client.undelivered.contains(&kind))
                    {
                        return Err("it was not told of a message that it sent in vain".into());
                    }
                    if client.place.is_none() {
                        self.stray_until = now + STRAY;
                    }
                    (peer.hung_up, self.client) = (true, None);
                    return Ok(());
                }
                other => {
                    if let Event::Message { sender: None, data, .. } = &other {
                        self.unheard.remove(data);
                    }
                    client.see(self.identity.player, other)?
                }
            }
        }
        if client.loading_until.take_if(|until| now >= *until).is_some() {
            peer.client.ready();
        }
        Ok(())
    }
}

impl Client {
    fn see(&mut self, me: PlayerId, event: Event) -> Verdict {
        let cap = self.place.map_or(usize::MAX, |(_, interest)| view_cap(interest));
        let right = match &event {
            Event::Appeared { who: Who::Player(player), motion, .. } => {
                *player != me
                    && self.view.insert(*player, motion.position).is_none()
                    && self.view.len() <= cap
            }
            Event::Moved { who: Who::Player(player), motion, .. } => {
                self.view.insert(*player, motion.position).is_some()
            }
            Event::Left { who: Who::Player(player), .. } => self.view.remove(player).is_some(),
            Event::Message { sender: None, kind, .. } => {
                *kind == std::mem::replace(&mut self.told.1, kind + 1)
            }
            Event::Message { kind, .. } => *kind == std::mem::replace(&mut self.echoed.1, kind + 1),
            Event::Appeared { who: Who::Npc(_), .. }
            | Event::Moved { who: Who::Npc(_), .. }
            | Event::Left { who: Who::Npc(_), .. }
            | Event::ProfileChanged { .. }
            | Event::Casting { .. } => true,
            _ => false,
        };
        if right { Ok(()) } else { Err(format!("it should not have got {event:?}")) }
    }
}

pub fn view_cap(interest: Interest) -> usize {
    match interest {
        Interest::Grid { view_cap, .. } | Interest::Radius { view_cap, .. } => view_cap,
        _ => usize::MAX,
    }
}
