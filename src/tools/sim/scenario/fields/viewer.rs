//! One run of a game that shows the arena of named fields, for a seat or for a spectator of one.

use std::time::Duration;

use tickshard_client::arena::{ArenaClient, EndReason, Event, Value};
use tickshard_proto::EntityId;

use super::rules::{KnownFields, LAST_WORD};
use super::values::{Audience, FIELDS, Mark, STEPS_PER_UNIT};
use crate::tools::sim::Sim;
use crate::tools::sim::scenario::network::NetworkFaults;
use crate::tools::sim::scenario::outcome::CheckResult;
use crate::tools::sim::scenario::room_backend::{Standing, Tenant, is_dismissal};

const LONGEST_SILENCE: Duration = Duration::from_millis(500);

pub struct Viewer {
    pub peer: usize,
    pub network: NetworkFaults,
    /// The last value that an event has given for each field.
    told: KnownFields,
    has_last_word: bool,
    pub has_ended: bool,
}

impl Viewer {
    pub fn start(sim: &mut Sim, token: &str, random: &mut fastrand::Rng) -> Self {
        let peer = sim.join_arena(token);
        sim.arena_peers[peer].client.ready(&[]).expect("a small first record fits");
        let network = NetworkFaults::new(&mut sim.arena_peers[peer], random);
        Self { peer, network, told: KnownFields::new(), has_last_word: false, has_ended: false }
    }

    /// Handles the events of a client that shows the view of `tenant`. Returns how many of them
    /// were changes of fields.
    pub fn poll(&mut self, sim: &mut Sim, tenant: &Tenant) -> Result<u64, String> {
        let (peer, mut changes) = (&mut sim.arena_peers[self.peer], 0);
        for event in peer.events.drain(..) {
            match event {
                Event::Changed { entity, field, value, .. } => {
                    self.on_change(&peer.client, tenant, (entity, &field), value)?;
                    changes += 1;
                }
                Event::Finished { result, .. } => self.has_last_word = result == LAST_WORD,
                Event::Ended { reason: EndReason::Finished, .. }
                    if !self.has_last_word && tenant.standing == Standing::Seated =>
                {
                    return Err("did not hear the rules' last word".into());
                }
                Event::Ended { reason: EndReason::Finished, .. } => self.has_ended = true,
                Event::Ended { reason, .. }
                    if is_dismissal(reason) && tenant.standing != Standing::Seated =>
                {
                    self.has_ended = true
                }
                Event::Ended { .. } => return Err(format!("got {event:?}")),
                _ => {}
            }
        }
        Ok(changes)
    }

    /// The room's time of the newest state that the client has of its hero.
    pub fn newest_time(&self, sim: &Sim) -> Option<Duration> {
        sim.arena_peers[self.peer].client.own().map(|own| own.time)
    }

    /// Checks that the client reads just the `expected` fields, and has been told of each.
    pub fn compare(&self, sim: &Sim, expected: &KnownFields) -> CheckResult {
        let client = &sim.arena_peers[self.peer].client;
        // A client that is cut off can have the right fields, and then miss a hurried verdict.
        if client.signal(sim.now).silence > LONGEST_SILENCE {
            return Err("does not hear its room".into());
        }
        let read = read_fields(client);
        let mut keys = expected.keys().chain(read.keys());
        if let Some(key) = keys.find(|key| read.get(key) != expected.get(key)) {
            return Err(format!("does not have the rules' own value of {key:?}"));
        }
        let is_untold =
            |&(key, value): &(_, &Value)| is_set(value) && self.told.get(key) != Some(value);
        match expected.iter().find(is_untold) {
            Some((key, _)) => Err(format!("was not told of the last change of {key:?}")),
            None => Ok(()),
        }
    }

    fn on_change(
        &mut self,
        client: &ArenaClient,
        tenant: &Tenant,
        (id, name): (Option<EntityId>, &str),
        value: Value,
    ) -> CheckResult {
        let field = FIELDS.iter().find(|field| field.name() == name);
        let field = field.ok_or_else(|| format!("was told of the unknown field {name:?}"))?;
        let entity = id.and_then(|id| client.latest(id));
        // A bool or a rotation has no mark, so the entity has to be the viewer's too.
        let is_allowed = match field.audience() {
            Audience::All => true,
            Audience::Side => {
                Mark::of_side(tenant.side).covers(&value)
                    && entity.is_none_or(|entity| entity.side == Some(tenant.side))
            }
            Audience::Owner => {
                Mark::of_player(tenant.player).covers(&value)
                    && entity.is_none_or(|entity| entity.owner == Some(tenant.seat))
            }
        };
        if !is_allowed {
            return Err(format!("has a value that is private to another: {name} of {id:?}"));
        }
        self.told.insert((id, field.name()), value);
        Ok(())
    }
}

fn read_fields(client: &ArenaClient) -> KnownFields {
    let names = || FIELDS.iter().map(|field| field.name());
    let of_room = names().filter_map(|name| Some(((None, name), client.room_field(name)?)));
    let of_entities = client.entities().flat_map(|entity| {
        names()
            .filter_map(move |name| Some(((Some(entity.id), name), client.field(&entity, name)?)))
    });
    of_room.chain(of_entities).collect()
}

/// A client need not be told of a field that is zero or empty.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Long(long) => *long != 0,
        Value::Text(text) => !text.is_empty(),
        Value::Bytes(bytes) => !bytes.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Map(entries) => !entries.is_empty(),
        number => number.to_slot(STEPS_PER_UNIT) != Some(0),
    }
}
