//! A backend that makes, accepts and cancels entries, and that frees seats and ends rooms.

use fastrand::Rng;
use tickshard_proto::profile::Attribute;
use tickshard_proto::{EntryId, PlayerId, SeatId, ZoneId};

use super::PLAYERS;
use super::ledger::Ledger;
use crate::messages::{CallId, Identity};
use crate::tools::sim::scenario::outcome::CheckResult;
use crate::tools::sim::scenario::room_backend::Replies;
use crate::tools::sim::{RoomState, Sim};
use crate::world::command::{Command, CommandError, Entrant, EntryRequest, Goal, MatchCommand};

#[derive(Default)]
pub struct MatchBackend {
    /// The calls that have no reply yet, each with the entry that it cancels.
    calls: Vec<(CallId, Option<EntryId>)>,
    /// The calls that were told that nothing was done. An entry has its call's number as its data.
    undone: Vec<String>,
}

impl MatchBackend {
    pub fn act(&mut self, sim: &mut Sim, random: &mut Rng) {
        let latest = sim.store.entries.rows.keys().rev().nth(random.usize(..8)).copied();
        let open = sim.store.rooms.iter().filter(|(_, state)| matches!(state, RoomState::Open(_)));
        let room = random.choice(Vec::from_iter(open.map(|(&id, _)| id)));
        let command = match (random.u32(..10), latest, room) {
            (0, Some(id), _) => MatchCommand::Cancel(id, String::new()).into(),
            (1, Some(entry), _) => {
                MatchCommand::Accept { entry, player: None, proposal: None }.into()
            }
            (2, _, Some(room)) => Command::FreeSeat(room, SeatId(random.u16(..4)), None),
            (3..=6, _, Some(room)) => Command::CancelRoom(room, String::new()),
            _ => MatchCommand::Enter(request(random, sim.last_call.0 + 1).into()).into(),
        };
        let cancels =
            latest.filter(|_| matches!(command, Command::Matchmaking(MatchCommand::Cancel(..))));
        // Only what waits for no store is answered at once, and a cancel does wait.
        if sim.backend().send(command).is_none() {
            self.calls.push((sim.last_call, cancels));
        }
    }

    pub fn take_replies(&mut self, replies: &Replies, ledger: &Ledger) -> CheckResult {
        for (call, reply) in replies {
            let at = self.calls.iter().position(|(own, _)| own == call);
            let (_, cancels) = self.calls.remove(at.ok_or("the backend got a second reply")?);
            if let Err(CommandError::MatchmakerMoving) = reply {
                self.undone.push(call.0.to_string());
            }
            if let Some(id) = cancels.filter(|_| reply.is_ok()) {
                ledger.check_cancelled(id).map_err(|what| format!("the backend {what}"))?;
            }
        }
        Ok(())
    }

    pub fn check_settled(&self, sim: &Sim) -> CheckResult {
        let mut entries = sim.store.entries.rows.values();
        if !self.calls.is_empty() {
            Err("the backend got no reply".into())
        } else if entries.any(|row| self.undone.contains(&row.entry.players[0].data)) {
            Err("the backend was told to ask again, and its entry was made".into())
        } else {
            Ok(())
        }
    }
}

/// Some of its players are the clients' too.
fn request(random: &mut Rng, call: u64) -> EntryRequest {
    let (first, size) = (random.u64(PLAYERS - 4..PLAYERS + 12), random.u64(1..=2));
    let entrant = |id| {
        let identity = Identity { zone: ZoneId(1), player: PlayerId(id) };
        let rating = ("mmr".into(), Attribute::Integer(random.i64(1300..1700)));
        (Entrant { identity, account: None, data: call.to_string() }, [rating].into())
    };
    let players = (first..first + size).map(entrant).collect();
    let goal = match random.choice(["duel", "ready", "squads", "brawl"]).unwrap_or_default() {
        "brawl" => Goal::DropIn("brawl".into()),
        queue => Goal::Queue(queue.into()),
    };
    EntryRequest { goal, values: Default::default(), players, request: None }
}
