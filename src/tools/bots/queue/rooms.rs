//! The rooms that bots are matched into. Nobody plays in them: each is ended through the API, and
//! its seats are compared with the bots that were told of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use serde_json::Value;
use tickshard_proto::RoomId;

use crate::tools::bots::target::LoadTarget;

/// So many rooms are ended at a time.
const THREADS: usize = 8;
/// A room whose host has died ends only once that host's lease has been taken.
const PATIENCE: Duration = Duration::from_secs(40);

#[derive(Default)]
pub struct MatchedRoom {
    /// The bots that were told of a match into it, and those that were told of a seat in it.
    pub matched: BTreeSet<usize>,
    pub seated: BTreeSet<usize>,
    /// The bots that heard of their match only when the room was being ended, as after a drop. They
    /// may never be told of their seats.
    pub late: BTreeSet<usize>,
    pub is_ending: bool,
    /// The room as the API gives it once it has ended, or null if it would not end.
    pub ended: Option<Value>,
}

pub struct MatchedRooms {
    pub all: BTreeMap<RoomId, MatchedRoom>,
    /// How many are being ended.
    pub ending: usize,
    to_end: Vec<Sender<RoomId>>,
    ended: Receiver<(RoomId, Value)>,
}

impl MatchedRooms {
    /// The threads stop when this is dropped.
    pub fn start<'scope>(scope: &'scope Scope<'scope, '_>, target: &'scope LoadTarget) -> Self {
        let (answers, ended) = mpsc::channel();
        let spawn = |answers: Sender<(RoomId, Value)>| {
            let (to_end, rooms) = mpsc::channel();
            scope.spawn(move || {
                rooms.into_iter().try_for_each(|id| answers.send((id, end(target, id))))
            });
            to_end
        };
        let to_end = std::iter::repeat_n(answers, THREADS).map(spawn).collect();
        Self { all: BTreeMap::new(), ending: 0, to_end, ended }
    }

    pub fn get(&mut self, id: RoomId) -> &mut MatchedRoom {
        self.all.entry(id).or_default()
    }

    pub fn end(&mut self, id: RoomId) {
        if !std::mem::replace(&mut self.get(id).is_ending, true) {
            self.ending += 1;
            self.to_end[id.0 as usize % THREADS].send(id).expect("the thread runs");
        }
    }

    pub fn take_ends(&mut self) {
        while let Ok((id, room)) = self.ended.try_recv() {
            self.ending -= 1;
            self.get(id).ended = Some(room);
        }
    }
}

fn end(target: &LoadTarget, id: RoomId) -> Value {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        match target.cancel_room(id) {
            Ok(room) if !room["result"].is_null() => return room,
            _ => std::thread::sleep(Duration::from_millis(200)),
        }
    }
    Value::Null
}
