//! Asks the API for the seats of newcomers, as a backend would. Each call waits for its room's tick
//! and for the store, so the calls run on threads of their own, where they hold up no bot.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::Scope;
use std::time::Duration;

use serde_json::json;
use tickshard_proto::PlayerId;

use super::rooms::BotId;
use super::run::{LoadPlan, Run, RunPhase};
use super::target::LoadTarget;
use crate::Error;
use crate::room::Denied;

/// This many calls can be under way at once.
const CALLERS: usize = 16;

/// A `player` is to take over a bot's seat.
pub struct SeatRequest {
    pub id: BotId,
    pub room: String,
    pub player: PlayerId,
}

/// A bot's index, and its new token. It gets none if its room has ended meanwhile.
type Answer = (usize, Result<Option<String>, Error>);

pub struct Newcomers {
    plan: LoadPlan,
    every: Option<Duration>,
    /// How many times newcomers have been due.
    turns: u32,
    /// How many player ids have been given out, those of the first bots included.
    players: usize,
    callers: Vec<Sender<SeatRequest>>,
    answers: (Sender<Answer>, Receiver<Answer>),
}

impl Newcomers {
    pub fn new(plan: LoadPlan, every: Option<Duration>) -> Self {
        Self {
            plan,
            every,
            turns: 0,
            players: plan.players,
            callers: Vec::new(),
            answers: channel(),
        }
    }

    /// Starts the threads, if the run has newcomers. They last until [`Self::stop`].
    pub fn start<'scope>(&mut self, scope: &'scope Scope<'scope, '_>, target: &'scope LoadTarget) {
        for _ in 0..self.every.map_or(0, |_| CALLERS) {
            let ((caller, requests), answers) = (channel::<SeatRequest>(), self.answers.0.clone());
            scope.spawn(move || {
                for request in requests {
                    answers.send((request.id.bot, call(target, &request))).ok();
                }
            });
            self.callers.push(caller);
        }
    }

    pub fn stop(&mut self) {
        self.callers.clear();
    }

    /// Returns true once for each time that the rooms are due a newcomer.
    pub fn take_turn(&mut self, run: &Run) -> bool {
        let RunPhase::Measuring { since } = run.phase else { return false };
        let is_due = self.every.is_some_and(|every| run.now() - since >= every * (self.turns + 1));
        self.turns += u32::from(is_due);
        is_due
    }

    pub fn next_player(&mut self) -> PlayerId {
        self.players += 1;
        self.plan.player(self.players - 1)
    }

    pub fn ask(&self, request: SeatRequest) {
        self.callers[request.id.room % CALLERS].send(request).expect("the callers have started");
    }

    pub fn poll_answer(&self) -> Option<Answer> {
        self.answers.1.try_recv().ok()
    }
}

fn call(target: &LoadTarget, request: &SeatRequest) -> Result<Option<String>, Error> {
    let SeatRequest { id, room, player } = request;
    let body = json!({ "zone": target.zone.0, "player": player.to_string(), "replaces": id.seat });
    match target.api(&format!("/v1/rooms/{room}/seats"), Some(&body)) {
        Ok(seat) => Ok(Some(seat["token"].as_str().unwrap_or_default().into())),
        Err(error) if error.to_string().contains(&Denied::Ended.to_string()) => Ok(None),
        Err(error) => Err(error),
    }
}
