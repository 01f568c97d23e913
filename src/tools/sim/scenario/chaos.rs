//! The random actions of a period of chaos: what players and the backend do, and how streams,
//! shards, the store and the disk fail.

use std::sync::atomic::Ordering;
use std::time::Duration;

use fastrand::Rng;
use tickshard_client::scene::{Audience, Destination, Login, Motion};
use tickshard_proto::profile::Attribute;
use tickshard_proto::{PlayerId, SceneId, Time, ZoneId};

use super::player::{PlayerProcess, STALE_LOGIN, SimPlayer};
use super::random_rules::RulesFlags;
use super::{carriers, lockstep};
use crate::Config;
use crate::tools::sim::Sim;
use crate::world::command::{Authority, Choice, Mount, RightsChange, Team};
use crate::world::ticket::Claims;
use tickshard_proto::TeamId;

/// Team n can have the players 4n + 1 to 4n + 4.
const TEAM_SIZE: u64 = 4;
/// How long after a kick, or the closing of its scene, a player may hear of it.
const REMOVAL_DELAY: Duration = Duration::from_secs(20);

pub struct Chaos<'a> {
    pub sim: &'a mut Sim,
    pub config: &'a Config,
    pub random: &'a mut Rng,
    pub players: &'a mut [SimPlayer],
    pub flags: &'a RulesFlags,
}

impl Chaos<'_> {
    /// Takes the random actions of one turn.
    pub fn turn(&mut self) {
        if !self.players.is_empty() {
            self.stir_players();
        }
        self.fail_threads();
    }

    fn stir_players(&mut self) {
        for _ in 0..2 {
            let index = self.pick_player();
            self.act(index);
        }
        // A player that is waiting for an answer is interrupted ten times as often as the others.
        let index = self.pick_player();
        if self.random.u32(..if self.players[index].is_waiting() { 4 } else { 40 }) == 0 {
            self.interrupt(index);
        }
        if self.random.u32(..4) == 0 {
            let index = self.pick_player();
            self.call_backend(index);
        }
    }

    fn fail_threads(&mut self) {
        let (now, shard) = (self.sim.now, self.random.usize(..self.sim.drivers.len()));
        let (driver, random) = (&mut self.sim.drivers[shard], &mut *self.random);
        let within = |millis, random: &mut Rng| now + Duration::from_millis(random.u64(..millis));
        match random.u32(..600) {
            0 => driver.stalled_until = within(800, random),
            1..=8 => driver.channel = random.usize(..4),
            9..=40 => driver.channel = usize::MAX,
            41 => self.sim.disk.hangs_until = within(2000, random),
            42 if random.u32(..8) == 0 => {
                self.flags.panic.store(true, Ordering::Relaxed);
                let until = now + REMOVAL_DELAY;
                self.players.iter_mut().for_each(|player| player.removable_until = until);
            }
            43 => self.sim.store.hangs_until = within(1500, random),
            44 => self.sim.store.fails_until = within(1500, random),
            _ => {}
        }
    }

    pub fn clear_faults(&mut self) {
        for driver in &mut self.sim.drivers {
            (driver.stalled_until, driver.channel) = (Time::ZERO, usize::MAX);
        }
        self.sim.peers.iter_mut().for_each(|peer| peer.piece_bytes = usize::MAX);
    }

    fn pick_player(&mut self) -> usize {
        self.random.usize(..self.players.len())
    }

    /// Has a player log in, move, ask for a transfer, or send itself a message.
    fn act(&mut self, index: usize) {
        let (random, me) = (&mut *self.random, self.players[index].identity.player);
        let Some(process) = &mut self.players[index].process else { return self.log_in(index) };
        let client = &mut self.sim.peers[process.peer].client;
        match random.u32(..10) {
            _ if process.place.is_none() || process.is_logging_out => {}
            0..=3 if process.has_view => {
                let step = |at: f32, random: &mut Rng| {
                    (at.round() + random.i32(-20..=20) as f32).clamp(-90.0, 90.0)
                };
                let position =
                    [step(process.position[0], random), 0.0, step(process.position[2], random)];
                if client.report(&Motion::moving(position, 0.0)).is_ok() {
                    process.note_step(position);
                }
            }
            4 if process.has_view && !process.is_transferring => {
                let scene = SceneId(random.u32(1..=4));
                let destinations = [
                    Destination::Portal(random.u32(1..=3)),
                    Destination::Scene(scene),
                    Destination::Line(SceneId(1), random.u32(1..=5)),
                    Destination::Back,
                ];
                let to = destinations[random.usize(..4)];
                let with_team = random.u32(..5) == 0;
                let sent = if with_team { client.transfer_team(to) } else { client.transfer(to) };
                process.is_transferring = sent.is_ok();
            }
            _ => {
                let sent = client.send(Audience::Player(me), process.to_self.sent, &[0; 20]);
                process.to_self.sent += u32::from(sent.is_ok());
            }
        }
    }

    /// Starts a new process for a player, whatever its last one is doing.
    fn log_in(&mut self, index: usize) {
        let player = &mut self.players[index];
        let id = player.identity.player.0;
        let claims = Claims {
            guild: Some((id % 3).to_string()),
            attrs: Some([("level".into(), Attribute::Integer(id as i64 % 10))].into()),
            ..Claims::new(player.identity.zone.0, id.into(), self.sim.since_1970)
        };
        let login = Login::ticket(claims.sign(self.config).expect("development mode signs"));
        let named = Some(SceneId(self.random.u32(1..=3))).filter(|_| self.random.u32(..4) == 0);
        self.sim.options = carriers::random_options(self.random);
        let peer = self.sim.connect(named.into_iter().fold(login, Login::scene));
        self.sim.peers[peer].gets_ready = false;
        let process = PlayerProcess { peer, names_scene: named.is_some(), ..Default::default() };
        if let Some(old) = player.process.replace(process) {
            // The old process stops reading. It either closes its connection or just falls silent.
            let peer = &mut self.sim.peers[old.peer];
            (peer.hung_up, peer.reads) = (self.random.bool(), false);
            if old.place.is_none() {
                player.stale_login_until = self.sim.now + STALE_LOGIN;
            }
        }
    }

    /// Cuts or slows a player's stream, restarts its process, or logs it out.
    fn interrupt(&mut self, index: usize) {
        let Some(process) = &mut self.players[index].process else { return };
        let peer = &mut self.sim.peers[process.peer];
        match self.random.u32(..8) {
            0..=2 => {
                peer.cut(self.sim.now, self.random.bool());
                process.is_cut = true;
            }
            3 | 4 => peer.piece_bytes = self.random.usize(4..40),
            5 | 6 => self.log_in(index),
            _ if process.place.is_some() => {
                peer.client.log_out();
                process.is_logging_out = true;
            }
            _ => {}
        }
    }

    /// Has the backend do something to a player. The world may refuse, which is a valid outcome
    /// too.
    fn call_backend(&mut self, index: usize) {
        let (now, sim, random) = (self.sim.now, &mut *self.sim, &mut *self.random);
        let player = &mut self.players[index];
        let identity = player.identity;
        match random.u32(..40) {
            0..=11 => {
                let choice = Choice { scene: SceneId(random.u32(1..=5)), ..Choice::default() };
                let authority = if random.bool() { Authority::Forced } else { Authority::Backend };
                let (to, with_team) = (Some(choice).filter(|_| random.u32(..4) > 0), random.bool());
                sim.backend().transfer(identity, to, with_team, authority).ok();
            }
            12 => {
                let open: Vec<_> =
                    sim.instances().map(|open| (open.instance.id, open.places.clone())).collect();
                if let Some((id, places)) = random.choice(open) {
                    for PlayerId(number) in places {
                        self.players[number as usize - 1].removable_until = now + REMOVAL_DELAY;
                    }
                    sim.backend().close_instance(id).expect("it is open");
                }
            }
            13 if index >= lockstep::SEATS => {
                player.removable_until = now + REMOVAL_DELAY;
                let bar = Duration::from_millis(random.u64(..2000));
                sim.backend().kick(identity, "out", Some(bar));
            }
            14..=17 => {
                let id = index as u64 / TEAM_SIZE;
                let members: Vec<_> =
                    (1..=TEAM_SIZE).map(|nth| PlayerId(id * TEAM_SIZE + nth)).collect();
                let driver_goes_alone = random.bool();
                let mount = Mount { driver: members[1], passenger: members[2], driver_goes_alone };
                let team = Team {
                    zone: ZoneId(1),
                    leader: members[0],
                    members,
                    mounts: vec![mount],
                    code: None,
                };
                if random.u32(..4) == 0 {
                    sim.backend().dissolve_team(TeamId(id)).ok();
                } else {
                    sim.backend().set_team(TeamId(id), team).ok();
                }
            }
            18 => {
                let level = Some(Attribute::Integer(random.i64(0..10)));
                let change = RightsChange::Attribute("level".into(), level);
                sim.backend().change_rights(identity, [change]).ok();
            }
            _ => {
                // A message goes only to a process that is certain to hold the login that the world
                // knows.
                if now >= player.stale_login_until.max(player.removable_until)
                    && let Some(process) = &mut player.process
                    && process.place.is_some()
                    && !process.is_logging_out
                {
                    let number = process.from_backend.sent;
                    let data = format!("{number} to peer {}", process.peer).into_bytes();
                    if sim.backend().tell(identity, number, data.clone()).is_ok() {
                        process.from_backend.sent += 1;
                        player.unreceived.insert(data);
                    }
                }
            }
        }
    }
}
