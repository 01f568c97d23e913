//! The backend of one room. It adds, frees and replaces seats at random, and keeps its own record
//! of who has sat where, against which the room's answers and its result are checked.
//!
//! It has one call under way at a time. It repeats that call after a failure that will pass, and now
//! and then after a success, as a backend does when an answer is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::{Value, json};
use tickshard_client::lockstep::{EndReason, Event};
use tickshard_proto::{PlayerId, RoomId, SeatId, Time, ZoneId};

use super::outcome::CheckResult;
use crate::messages::{CallId, Identity};
use crate::room::{Denied, Exit, Newcomer, Occupant, RoomResult, SeatResult, Stage};
use crate::tools::sim::{RoomState, Sim};
use crate::world::command::{Command, CommandError, GivenSeat, Reply, RoomError, RoomRequest};

const ZONE: ZoneId = ZoneId(1);
const RETRY_DELAY: Duration = Duration::from_millis(100);

/// The replies that the world has given in one turn.
pub type Replies = Vec<(CallId, Result<Reply, CommandError>)>;

/// What a room is created with.
pub struct RoomSetup {
    pub room_type: &'static str,
    /// The side of each seat.
    pub sides: &'static [u32],
    /// The ids of the room's first players count from this one, and those of its newcomers from
    /// 100 more.
    pub first_player: u64,
    /// The backend never frees or replaces these first players, so each side has an honest one.
    pub kept: &'static [usize],
    /// A newcomer is on a side below this.
    pub side_count: u32,
}

/// One player's time in a seat.
pub struct Tenant {
    pub player: PlayerId,
    pub seat: SeatId,
    pub side: u32,
    pub token: String,
    pub standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Seated,
    /// The player has quit, or the backend has asked for its seat. The room may not know yet.
    Leaving,
    Gone(Exit),
}

struct Call {
    command: Command,
    /// The index of the tenant whom the call removes, and how.
    removes: Option<(usize, Exit)>,
    progress: CallProgress,
    has_succeeded: bool,
}

#[derive(Clone, Copy)]
enum CallProgress {
    DueAt(Time),
    Sent(CallId),
}

pub struct RoomBackend {
    pub id: RoomId,
    setup: RoomSetup,
    /// Everyone who has had a seat, in the order of their coming.
    pub tenants: Vec<Tenant>,
    last_newcomer: PlayerId,
    /// The room ended while this player's seat was being asked for, so it may or may not have sat.
    in_doubt: Option<PlayerId>,
    call: Option<Call>,
    /// The lockstep peers that are trying dead tokens. Those are refused before the kind of room
    /// matters.
    probes: Vec<usize>,
    pub has_been_granted_pause: bool,
    is_paused: bool,
    has_cancelled: bool,
    pub has_seen_restart: bool,
}

/// Every room has this data, which is larger than a datagram.
pub fn room_data() -> Value {
    json!({ "map": "#.".repeat(1000) })
}

/// Some players have no data, and some have more than a datagram of it.
pub fn seat_data(player: PlayerId) -> Value {
    match player.0 % 4 {
        0 => Value::Null,
        size => json!({ "player": player.0, "gear": "x".repeat(size as usize * 500) }),
    }
}

/// Data as a room's log has it.
pub fn text_of(data: Value) -> Option<String> {
    (!data.is_null()).then(|| data.to_string())
}

/// Whether a client may be told this once its player has quit or been removed.
pub fn is_dismissal(reason: EndReason) -> bool {
    matches!(reason, EndReason::Kicked | EndReason::Left | EndReason::BadToken)
}

impl RoomBackend {
    pub fn create_room(sim: &mut Sim, setup: RoomSetup) -> Self {
        let occupant = |(player, &side)| Occupant { zone: ZONE, player: PlayerId(player), side };
        let seats = Vec::from_iter((setup.first_player..).zip(setup.sides).map(occupant));
        let numbered = || (0..).map(SeatId).zip(&seats);
        let seat_data = numbered()
            .filter_map(|(seat, occupant)| Some((seat, text_of(seat_data(occupant.player))?)));
        let (id, tokens) = sim.create_room_as(RoomRequest {
            room_type: setup.room_type.into(),
            seats: seats.clone(),
            data: room_data().to_string(),
            seat_data: seat_data.collect(),
            ..Default::default()
        });
        let tenants =
            numbered().zip(tokens).map(|((seat, &Occupant { player, side, .. }), token)| Tenant {
                player,
                seat,
                side,
                token,
                standing: Standing::Seated,
            });
        Self {
            id,
            tenants: tenants.collect(),
            last_newcomer: PlayerId(setup.first_player + 99),
            setup,
            in_doubt: None,
            call: None,
            probes: Vec::new(),
            has_been_granted_pause: false,
            is_paused: false,
            has_cancelled: false,
            has_seen_restart: false,
        }
    }

    pub fn is_seated(&self, tenant: usize) -> bool {
        self.tenants[tenant].standing == Standing::Seated
    }

    /// The indexes of the tenants that are to stay.
    pub fn seated(&self) -> impl Iterator<Item = usize> {
        (0..self.tenants.len()).filter(|&tenant| self.is_seated(tenant))
    }

    pub fn newcomers(&self) -> u64 {
        (self.tenants.len() - self.setup.sides.len()) as u64
    }

    pub fn is_calling(&self) -> bool {
        self.call.is_some()
    }

    pub fn is_waiting(&self) -> bool {
        self.is_calling() || !self.probes.is_empty()
    }

    pub fn on_quit(&mut self, tenant: usize) {
        self.tenants[tenant].standing = Standing::Leaving;
    }

    pub fn cancel(&mut self, sim: &mut Sim) {
        self.has_cancelled = true;
        sim.backend().cancel_room(self.id, "the run is over");
    }

    /// Repeats what the last process has not answered.
    pub fn on_restart(&mut self) {
        self.has_seen_restart = true;
        // This pause has cost nothing so far. If it ends before the clients are back, it leaves no trace.
        self.has_been_granted_pause &= !self.is_paused;
        self.call.iter_mut().for_each(|call| call.progress = CallProgress::DueAt(Time::ZERO));
    }

    /// Asks for a pause or its end, unless another call is under way. Returns whether it has asked.
    pub fn ask_pause(&mut self, is_paused: bool) -> bool {
        let is_free = !self.is_calling();
        if is_free {
            self.begin(Command::PauseRoom(self.id, is_paused), None);
        }
        is_free
    }

    /// Has a new client try a token that must be dead.
    pub fn probe(&mut self, sim: &mut Sim, tenant: usize) {
        self.probes.push(sim.join(&self.tenants[tenant].token));
    }

    pub fn turn(
        &mut self,
        sim: &mut Sim,
        replies: &mut Replies,
        random: &mut fastrand::Rng,
        is_chaos: bool,
    ) -> CheckResult {
        if is_chaos && !self.is_calling() && random.u32(..300) == 0 {
            self.change_a_seat(sim, random);
        }
        let is_open = matches!(sim.room(self.id), RoomState::Open(_));
        if self.has_cancelled && is_open && random.u32(..100) == 0 {
            self.cancel(sim);
        }
        if let Some(mut call) = self.call.take() {
            let reply = match call.progress {
                CallProgress::Sent(id) => {
                    replies.extract_if(.., |reply| reply.0 == id).next().map(|reply| reply.1)
                }
                CallProgress::DueAt(due) if sim.now >= due => {
                    let mut backend = sim.backend();
                    call.progress = CallProgress::Sent(backend.call);
                    backend.send(call.command.clone())
                }
                CallProgress::DueAt(_) => None,
            };
            self.call = match reply {
                Some(reply) => self.handle_reply(sim, call, reply, random)?,
                None => Some(call),
            };
        }
        self.check_probes(sim)
    }

    /// Checks that the result names everyone who sat, with the seat and with how the backend took
    /// that away. Returns each player's part of the result.
    pub fn check_result<'a>(
        &self,
        sim: &'a Sim,
        result: &'a RoomResult,
    ) -> Result<BTreeMap<PlayerId, &'a SeatResult>, String> {
        let former = sim.store.former_seats.get(&self.id).into_iter().flatten();
        let former = former.map(|(seat, entry)| (*seat, entry));
        let named = Vec::from_iter(former.chain((0..).map(SeatId).zip(&result.seats)));
        let sat = named.iter().map(|(seat, entry)| (entry.occupant.player, *seat));
        let mut sat = Vec::from_iter(sat.filter(|(player, _)| Some(*player) != self.in_doubt));
        sat.sort_unstable();
        let known = self.tenants.iter().filter(|tenant| Some(tenant.player) != self.in_doubt);
        let known = BTreeSet::from_iter(known.map(|tenant| (tenant.player, tenant.seat)));
        if !sat.iter().eq(&known) {
            return Err(format!("the result names {sat:?}, and not everyone who sat: {known:?}"));
        }
        let by_player =
            BTreeMap::from_iter(named.into_iter().map(|(_, entry)| (entry.occupant.player, entry)));
        for Tenant { player, standing, .. } in &self.tenants {
            let exit = by_player[player].exit.map(|(exit, _)| exit);
            if matches!(*standing, Standing::Gone(how) if exit != Some(how)) {
                return Err(format!("the result has the wrong exit of player {player}: {exit:?}"));
            }
        }
        Ok(by_player)
    }

    fn change_a_seat(&mut self, sim: &Sim, random: &mut fastrand::Rng) {
        let removable = self.seated().filter(|tenant| !self.setup.kept.contains(tenant));
        // A room does not start while one of its sides has no player left.
        let has_started = !matches!(sim.room(self.id), RoomState::Open(Stage::Waiting));
        let can_go =
            |&tenant: &usize| has_started || self.setup.sides.contains(&self.tenants[tenant].side);
        let tenant = random.choice(Vec::from_iter(removable.filter(can_go)));
        match (random.u32(..3), tenant) {
            (0, Some(tenant)) => {
                let Tenant { seat, player, .. } = self.tenants[tenant];
                let command =
                    Command::FreeSeat(self.id, seat, Some(Identity { zone: ZONE, player }));
                self.begin(command, Some((tenant, Exit::Freed)));
            }
            (1, Some(tenant)) => {
                let command = self.add_seat(None, Some(self.tenants[tenant].seat));
                self.begin(command, Some((tenant, Exit::Replaced)));
            }
            _ => {
                let command = self.add_seat(Some(random.u32(..self.setup.side_count)), None);
                self.begin(command, None);
            }
        }
    }

    fn add_seat(&mut self, side: Option<u32>, replaces: Option<SeatId>) -> Command {
        self.last_newcomer.0 += 1;
        let player = self.last_newcomer;
        let data = text_of(seat_data(player)).unwrap_or_default();
        Command::AddSeat(
            self.id,
            Newcomer { zone: ZONE, player, account: None, side, data, replaces },
        )
    }

    fn begin(&mut self, command: Command, removes: Option<(usize, Exit)>) {
        if let Some((tenant, _)) = removes {
            self.tenants[tenant].standing = Standing::Leaving;
        }
        let progress = CallProgress::DueAt(Time::ZERO);
        self.call = Some(Call { command, removes, progress, has_succeeded: false });
    }

    /// Returns the call if it is to be made again.
    fn handle_reply(
        &mut self,
        sim: &mut Sim,
        mut call: Call,
        reply: Result<Reply, CommandError>,
        random: &mut fastrand::Rng,
    ) -> Result<Option<Call>, String> {
        call.progress = CallProgress::DueAt(sim.now + RETRY_DELAY);
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => return self.handle_error(call, error),
        };
        if let Some((tenant, how)) = call.removes.take() {
            self.tenants[tenant].standing = Standing::Gone(how);
            self.probe(sim, tenant);
        }
        match reply {
            Reply::Seat(given) if call.has_succeeded => {
                let last = self.tenants.last().expect("a room has players");
                if (given.seat, &given.token) != (last.seat, &last.token) {
                    return Err(format!("a repeated request got another seat or token: {given:?}"));
                }
            }
            Reply::Seat(given) => self.add_tenant(given)?,
            Reply::Pause(state) => {
                self.is_paused = state.is_paused;
                self.has_been_granted_pause |= state.is_paused;
            }
            _ => {}
        }
        call.has_succeeded = true;
        Ok((random.u32(..3) == 0).then_some(call))
    }

    fn handle_error(&mut self, call: Call, error: CommandError) -> Result<Option<Call>, String> {
        let is_first_addition = call.removes.is_none() && !call.has_succeeded;
        match error {
            CommandError::NotStoredYet(_)
            | CommandError::Room(
                RoomError::Unstored(_) | RoomError::Denied(Denied::Overloaded | Denied::Moving),
            ) => {
                return Ok(Some(call));
            }
            CommandError::Room(RoomError::Denied(denied)) => match denied {
                Denied::Ended
                    if matches!(call.command, Command::AddSeat(..)) && !call.has_succeeded =>
                {
                    self.in_doubt.get_or_insert(self.last_newcomer);
                }
                Denied::Full(_) | Denied::Refused(_) if is_first_addition => {}
                Denied::Ended | Denied::NotPausable | Denied::NoPauseLeft => {}
                denied => return Err(format!("the backend was denied: {denied}")),
            },
            error => return Err(format!("the backend's call failed: {error}")),
        }
        Ok(None)
    }

    fn add_tenant(&mut self, GivenSeat { seat, occupant, token }: GivenSeat) -> CheckResult {
        if let Some(last) = self.tenants.iter_mut().rfind(|tenant| tenant.seat == seat) {
            match last.standing {
                Standing::Seated => {
                    return Err(format!("a newcomer got seat {seat}, which is in use"));
                }
                Standing::Leaving => last.standing = Standing::Gone(Exit::Left),
                Standing::Gone(_) => {}
            }
        }
        let Occupant { player, side, .. } = occupant;
        self.tenants.push(Tenant { player, seat, side, token, standing: Standing::Seated });
        Ok(())
    }

    fn check_probes(&mut self, sim: &mut Sim) -> CheckResult {
        let has_answer = |peer: &mut usize| !sim.lockstep_peers[*peer].events.is_empty();
        for peer in Vec::from_iter(self.probes.extract_if(.., has_answer)) {
            let peer = &mut sim.lockstep_peers[peer];
            peer.crash(true);
            match peer.events[0] {
                Event::Ended { reason, .. } if is_dismissal(reason) => {}
                Event::Ended { reason: EndReason::Finished, .. } => {}
                ref event => return Err(format!("an old token is not dead: {event:?}")),
            }
        }
        Ok(())
    }
}
