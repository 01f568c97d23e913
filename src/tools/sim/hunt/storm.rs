//! All that players, the backend, the network and the threads do at random.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tickshard_client::scene::{Audience, Destination, Login, Motion};
use tickshard_proto::profile::Attribute;
use tickshard_proto::{PlayerId, SceneId, Time, ZoneId};

use super::actor::{Client, STRAY};
use super::{Hunt, PLAYERS, battle, carriers};
use crate::scene::TeamId;
use crate::world::command::{Authority, Choice, Mount, RightsChange, Team};
use crate::world::ticket::Claims;

/// Team n can have the players 4n + 1 to 4n + 4.
pub const TEAM_SIZE: u64 = 4;
/// How long after a kick or a closing its player may hear of it.
const DOOM: Duration = Duration::from_secs(20);

impl Hunt {
    /// One turn's worth.
    pub(super) fn storm(&mut self) {
        for _ in 0..2 {
            let actor = self.random.usize(..PLAYERS);
            self.act(actor);
        }
        // Whoever is in the middle of something is picked on more than chance would have it.
        let actor = self.random.usize(..PLAYERS);
        if self.random.u32(..if self.actors[actor].is_waiting() { 4 } else { 40 }) == 0 {
            self.interrupt(actor);
        }
        if self.random.u32(..4) == 0 {
            let actor = self.random.usize(..PLAYERS);
            self.command(actor);
        }
        let (now, shard) = (self.sim.now, self.random.usize(..self.sim.drivers.len()));
        match self.random.u32(..600) {
            0 => {
                self.sim.drivers[shard].stalled_until =
                    now + Duration::from_millis(self.random.u64(..800))
            }
            1..=8 => self.sim.drivers[shard].channel = self.random.usize(..4),
            9..=40 => self.sim.drivers[shard].channel = usize::MAX,
            42 if self.random.u32(..8) == 0 => {
                self.switches.panic.store(true, Ordering::Relaxed);
                self.actors.iter_mut().for_each(|actor| actor.doomed_until = now + DOOM);
            }
            43 => self.sim.store.hangs_until = now + Duration::from_millis(self.random.u64(..1500)),
            44 => self.sim.store.fails_until = now + Duration::from_millis(self.random.u64(..1500)),
            41 => self.sim.disk.hangs_until = now + Duration::from_millis(self.random.u64(..2000)),
            _ => {}
        }
    }

    pub(super) fn clear_faults(&mut self) {
        self.sim
            .drivers
            .iter_mut()
            .for_each(|it| (it.stalled_until, it.channel) = (Time::ZERO, usize::MAX));
        self.sim.peers.iter_mut().for_each(|peer| peer.piece_bytes = usize::MAX);
    }

    /// What a player does.
    fn act(&mut self, actor: usize) {
        let (random, me) = (&mut self.random, self.actors[actor].identity.player);
        let Some(client) = &mut self.actors[actor].client else { return self.log_in(actor) };
        let library = &mut self.sim.peers[client.peer].client;
        match random.u32(..10) {
            _ if client.place.is_none() || client.logging_out => {}
            0..=3 if client.arrived => {
                let step = |at: f32, random: &mut fastrand::Rng| {
                    (at.round() + random.i32(-20..=20) as f32).clamp(-90.0, 90.0)
                };
                let position =
                    [step(client.position[0], random), 0.0, step(client.position[2], random)];
                if library.report(&Motion::moving(position, 0.0)).is_ok() {
                    client.position = position;
                }
            }
            4 if client.arrived && !client.asking => {
                let scene = SceneId(random.u32(1..=4));
                let destinations = [
                    Destination::Portal(random.u32(1..=3)),
                    Destination::Scene(scene),
                    Destination::Line(SceneId(1), random.u32(1..=5)),
                    Destination::Back,
                ];
                let to = destinations[random.usize(..4)];
                client.asking = if random.u32(..5) == 0 {
                    library.transfer_team(to)
                } else {
                    library.transfer(to)
                }
                .is_ok();
            }
            _ => {
                client.echoed.0 +=
                    u32::from(library.send(Audience::Player(me), client.echoed.0, &[0; 20]).is_ok())
            }
        }
    }

    /// A new process, whatever the one before is doing.
    fn log_in(&mut self, index: usize) {
        let actor = &mut self.actors[index];
        let player = actor.identity.player.0;
        let claims = Claims {
            guild: Some((player % 3).to_string()),
            attrs: Some([("level".into(), Attribute::Integer(player as i64 % 10))].into()),
            ..Claims::new(actor.identity, self.sim.since_1970)
        };
        let login = Login::ticket(claims.sign(&self.config).expect("development mode signs"));
        let named = Some(SceneId(self.random.u32(1..=3))).filter(|_| self.random.u32(..4) == 0);
        self.sim.options = carriers::any(&mut self.random);
        let peer = self.sim.connect(named.into_iter().fold(login, Login::scene));
        self.sim.peers[peer].gets_ready = false;
        if let Some(old) =
            actor.client.replace(Client { peer, names_scene: named.is_some(), ..Client::default() })
        {
            // The old one hangs up, now or after it has been replaced, or just falls silent.
            let peer = &mut self.sim.peers[old.peer];
            (peer.hung_up, peer.reads) = (self.random.bool(), false);
            if old.place.is_none() {
                actor.stray_until = self.sim.now + STRAY;
            }
        }
    }

    /// What befalls a player.
    fn interrupt(&mut self, actor: usize) {
        let Some(client) = &mut self.actors[actor].client else { return };
        let peer = &mut self.sim.peers[client.peer];
        match self.random.u32(..8) {
            0..=2 => {
                peer.cut(self.sim.now, self.random.bool());
                client.cut = true;
            }
            3 | 4 => peer.piece_bytes = self.random.usize(4..40),
            5 | 6 => self.log_in(actor),
            _ if client.place.is_some() => {
                peer.client.log_out();
                client.logging_out = true;
            }
            _ => {}
        }
    }

    /// What the backend does. A refusal is as good an outcome as any.
    fn command(&mut self, index: usize) {
        let (now, sim, random) = (self.sim.now, &mut self.sim, &mut self.random);
        let actor = &mut self.actors[index];
        let identity = actor.identity;
        match random.u32(..40) {
            0..=11 => {
                let choice = Choice { scene: SceneId(random.u32(1..=5)), ..Choice::default() };
                let authority = if random.bool() { Authority::Forced } else { Authority::Backend };
                sim.backend()
                    .transfer(
                        identity,
                        Some(choice).filter(|_| random.u32(..4) > 0),
                        random.bool(),
                        authority,
                    )
                    .ok();
            }
            12 => {
                let open: Vec<_> =
                    sim.instances().map(|it| (it.instance.id, it.places.clone())).collect();
                if let Some((id, players)) = random.choice(open) {
                    players
                        .iter()
                        .for_each(|it| self.actors[it.0 as usize - 1].doomed_until = now + DOOM);
                    sim.backend().close_instance(id).expect("it is open");
                }
            }
            13 if index >= battle::SEATS => {
                actor.doomed_until = now + DOOM;
                sim.backend().kick(
                    identity,
                    "out",
                    Some(Duration::from_millis(random.u64(..2000))),
                );
            }
            14..=17 => {
                let id = index as u64 / TEAM_SIZE;
                let members: Vec<_> =
                    (1..=TEAM_SIZE).map(|it| PlayerId(id * TEAM_SIZE + it)).collect();
                let mount = Mount {
                    driver: members[1],
                    passenger: members[2],
                    driver_goes_alone: random.bool(),
                };
                let team =
                    Team { zone: ZoneId(1), leader: members[0], members, mounts: vec![mount] };
                if random.u32(..4) == 0 {
                    sim.backend().dissolve_team(TeamId(id)).ok();
                } else {
                    sim.backend().set_team(TeamId(id), team).ok();
                }
            }
            18 => {
                let level = Some(Attribute::Integer(random.i64(0..10)));
                sim.backend()
                    .change_rights(identity, [RightsChange::Attribute("level".into(), level)])
                    .ok();
            }
            _ => {
                // Only to a client that is sure to be the login which the world knows.
                let client =
                    actor.client.as_mut().filter(|it| it.place.is_some() && !it.logging_out);
                if let Some(client) =
                    client.filter(|_| now >= actor.stray_until.max(actor.doomed_until))
                {
                    let data = format!("{} to peer {}", client.told.0, client.peer).into_bytes();
                    if sim.backend().tell(identity, client.told.0, data.clone()).is_ok() {
                        client.told.0 += 1;
                        actor.unheard.insert(data);
                    }
                }
            }
        }
    }
}
