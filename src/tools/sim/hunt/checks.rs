//! What must always be true of places, and what must be true of every client once things have settled.

use std::collections::BTreeMap;

use tickshard_client::scene::{Interest, Position};

use super::actor::{Actor, Client, view_cap};
use super::{Hunt, Verdict};
use crate::world::command::Label;
use crate::world::directory::OpenInstance;

impl Hunt {
    /// No player is in two scenes or in one where it has no place, and the world's books balance.
    pub(super) fn check_places(&self) -> Verdict {
        self.sim.audit()?;
        let mut residents: Vec<_> =
            self.sim.drivers.iter().flat_map(|it| it.shard.players()).collect();
        residents.sort_unstable();
        if let Some(pair) = residents.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("player {} is in two scenes", pair[0].0.player));
        }
        let places: BTreeMap<_, _> =
            self.sim.instances().map(|it| (it.instance.id, &it.places)).collect();
        match residents
            .iter()
            .find(|(who, id)| !places.get(id).is_some_and(|it| it.contains(&who.player)))
        {
            Some((who, id)) => {
                Err(format!("player {} is in instance {id} with no place", who.player))
            }
            None => Ok(()),
        }
    }

    pub(super) fn check_clients(&self) -> Verdict {
        let live = || self.actors.iter().filter_map(|actor| Some((actor, actor.client.as_ref()?)));
        for (actor, client) in live() {
            let check = self.check_client(actor, client).and_then(|()| {
                live()
                    .filter(|other| other.0.identity != actor.identity)
                    .try_for_each(|other| self.check_pair((actor, client), other))
            });
            check.map_err(|what| format!("player {} {what}", actor.identity.player))?;
        }
        Ok(())
    }

    /// Once everyone has gone, the backend has heard of each of its messages that no client got.
    pub(super) fn check_undelivered(&self) -> Verdict {
        let is_reported = |actor: &Actor, data: &[u8]| {
            let mut reports = self.sim.store.undelivered.iter();
            reports.any(|(to, message)| *to == actor.identity && message.data == data)
        };
        let lost = |actor: &&Actor| !actor.unheard.iter().all(|data| is_reported(actor, data));
        self.actors.iter().find(lost).map_or(Ok(()), |actor| {
            Err(format!(
                "the backend was not told of its lost message to player {}",
                actor.identity.player
            ))
        })
    }

    fn check_client(&self, actor: &Actor, client: &Client) -> Verdict {
        let (sim, here) = (&self.sim, client.place.map(|(id, _)| id));
        let mut residents = self.sim.drivers.iter().flat_map(|it| it.shard.players());
        let is_here = |&player| {
            sim.settled_in(crate::messages::Identity { player, ..actor.identity }) == here
        };
        let is_trespass = |entry: &OpenInstance| {
            let team = sim.team_of(actor.identity);
            Some(entry.instance.id) == here
                && matches!(entry.label, Label::Team(owner) if team != Some(owner))
        };
        if sim.settled_in(actor.identity) != here
            || !residents.any(|it| (it.0, Some(it.1)) == (actor.identity, here))
        {
            Err("is not where its client was told".into())
        } else if client.told.0 != client.told.1 {
            Err("did not get every message of the backend".into())
        } else if client.echoed.1 != client.echoed.0 {
            Err("lost a message that it sent".into())
        } else if !client.undelivered.is_empty() {
            Err("was told that a message which it got was not delivered".into())
        } else if !client.view.keys().all(is_here) {
            Err("sees a ghost".into())
        } else if sim.instances().any(is_trespass) {
            Err("is in the instance of a team that it is not in".into())
        } else {
            Ok(())
        }
    }

    /// The view rules, by what the two clients themselves know.
    fn check_pair(&self, (a, mine): (&Actor, &Client), (b, theirs): (&Actor, &Client)) -> Verdict {
        let Some((_, interest)) = mine.place.filter(|_| mine.place == theirs.place) else {
            return Ok(());
        };
        let in_range = |margin| in_range(interest, mine.position, theirs.position, margin);
        let cap = view_cap(interest);
        let team = |actor: &Actor| self.sim.team_of(actor.identity);
        let problem = match mine.view.get(&b.identity.player) {
            Some(_) if !theirs.view.contains_key(&a.identity.player) => "is not seen in return by",
            Some(_) if !in_range(0.1) => "is out of range of, and sees,",
            Some(&seen) if seen != theirs.position => "has an old position of",
            None if in_range(0.0) && mine.view.len().max(theirs.view.len()) < cap => {
                "has a free slot, as has"
            }
            None if in_range(0.0) && team(a).is_some() && team(a) == team(b) => {
                "does not see its mate"
            }
            _ => return Ok(()),
        };
        Err(format!("{problem} player {}", b.identity.player))
    }
}

/// With a `margin` that is a share of a cell for each, or of the radius.
fn in_range(interest: Interest, a: Position, b: Position, margin: f32) -> bool {
    match interest {
        Interest::Grid { cell_size, reach, .. } => {
            let cell = |at: f32, shift: f32| ((at + shift * cell_size) / cell_size).floor();
            [0, 2].into_iter().all(|axis| {
                cell(a[axis].max(b[axis]), -margin) - cell(a[axis].min(b[axis]), margin)
                    <= reach as f32
            })
        }
        Interest::Radius { radius, .. } => {
            (a[0] - b[0]).hypot(a[2] - b[2]) <= radius * (1.0 + margin)
        }
        _ => true,
    }
}
