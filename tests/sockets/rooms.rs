//! A room as its backend sees it, and its players.

use std::collections::VecDeque;

use serde_json::{Value, json};
use tickshard_client::lockstep::{EndReason, Event, FrameEvent};
use tickshard_client::net::{ArenaConnection, LockstepConnection};

use crate::served::{Api, Served, tickshard, wait_for};

/// A server of one shard with this config.
pub fn serve(config: &str) -> Served {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("game.toml");
    std::fs::write(&file, config).unwrap();
    Served::spawn_in(folder, tickshard("serve --listen 127.0.0.1:0 --shards 1 --config").arg(file))
}

/// Returns one field of each item of a list.
#[track_caller]
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

/// Returns the parts of an answer by which a program tells one refusal from another.
pub fn why((status, problem): (u16, Value)) -> Value {
    json!([status, problem["reason"], problem["field"]])
}

pub struct Room<'a> {
    api: &'a Api,
    pub id: String,
    /// The seats that it was created with.
    pub seats: Value,
}

impl<'a> Room<'a> {
    #[track_caller]
    pub fn create(api: &'a Api, request: Value) -> Self {
        let (status, mut room) = api.call("POST", "/v1/rooms", request);
        assert_eq!(status, 201, "{room}");
        Self { api, id: room["id"].as_str().unwrap().into(), seats: room["seats"].take() }
    }

    /// Calls the route whose path has `rest` after the room's id.
    pub fn call(&self, method: &str, rest: &str, body: Value) -> (u16, Value) {
        self.api.call(method, &format!("/v1/rooms/{}{rest}", self.id), body)
    }

    pub fn get(&self) -> Value {
        self.api.room(&self.id)
    }

    pub fn presence(&self) -> Value {
        each(&self.get()["seats"], "presence")
    }

    #[track_caller]
    pub fn seat(&self, newcomer: Value) -> Value {
        let (status, seat) = self.call("POST", "/seats", newcomer);
        assert_eq!(status, 201, "{seat}");
        seat
    }

    pub fn refusal_of(&self, newcomer: Value) -> Value {
        why(self.call("POST", "/seats", newcomer))
    }

    #[track_caller]
    pub fn free(&self, seat: u16, holder: Value) {
        assert_eq!(self.call("DELETE", &format!("/seats/{seat}"), holder), (204, Value::Null));
    }

    /// Returns the room's result.
    pub fn cancel(&self) -> Value {
        self.call("DELETE", "", json!({})).1["result"].take()
    }

    /// Joins an arena's seats, and plays until the arena runs.
    pub fn start_arena(&self) -> Vec<ArenaConnection> {
        let mut players = Vec::from_iter(self.seats.as_array().unwrap().iter().map(|seat| {
            let mut player = ArenaConnection::join(seat["token"].as_str().unwrap(), "").unwrap();
            player.ready(&[]).map(|()| player).unwrap()
        }));
        wait_for("the start", || {
            players.iter_mut().for_each(ArenaConnection::poll);
            (self.get()["state"] == "running").then_some(())
        });
        players
    }
}

/// A lockstep client that runs every frame that it gets.
pub struct Player {
    pub connection: LockstepConnection,
    pub frames: u32,
    pub frame_events: Vec<FrameEvent>,
    events: VecDeque<Event>,
}

impl Player {
    /// Joins with a seat's token, and says that it is ready.
    pub fn join(seat: &Value) -> Self {
        let mut connection = LockstepConnection::join(seat["token"].as_str().unwrap(), "").unwrap();
        connection.ready(&[]).unwrap();
        Self { connection, frames: 0, frame_events: Vec::new(), events: VecDeque::new() }
    }

    pub fn poll(&mut self) {
        self.connection.poll();
        self.events.extend(std::iter::from_fn(|| self.connection.next_event()));
        while let Some(frame) = self.connection.next_frame() {
            self.frames = frame.index.0;
            self.frame_events.extend(frame.events);
        }
    }

    #[track_caller]
    pub fn plays_until(&mut self, what: &str, mut is_done: impl FnMut(&Self) -> bool) {
        wait_for(what, || {
            self.poll();
            is_done(self).then_some(())
        })
    }

    /// Plays on until `pick` takes an event.
    #[track_caller]
    pub fn hears<T>(&mut self, mut pick: impl FnMut(Event) -> Option<T>) -> T {
        wait_for("an event", || {
            self.poll();
            std::iter::from_fn(|| self.events.pop_front()).find_map(&mut pick)
        })
    }

    #[track_caller]
    pub fn end(&mut self) -> (EndReason, String) {
        self.hears(|event| match event {
            Event::Ended { reason, detail, .. } => Some((reason, detail)),
            _ => None,
        })
    }
}
