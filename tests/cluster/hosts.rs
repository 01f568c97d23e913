//! A cluster's hosts, the bots that load them, and a backend that takes their webhooks.

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde_json::{Value, json};
use tickshard_client::net::SceneConnection;
use tickshard_client::scene::{Event, Login, Motion, Position, Reason};
use tickshard_client::{PlayerId, ZoneId};
use tickshard_proto::SeatToken;

use super::listener::listen;
use super::served::{Served, next_event, tickshard, wait_for};

pub fn serve(url: &str) -> Command {
    let mut command = tickshard("serve --listen 127.0.0.1:0 --shards 1");
    command.env("TICKSHARD_STORE", url);
    command
}

/// They start at once, and each has heard of all.
pub fn start<const N: usize>(command: impl Fn(usize) -> Command + Sync) -> [Served; N] {
    let hosts = std::thread::scope(|scope| {
        let command = &command;
        let starts: [_; N] =
            std::array::from_fn(|it| scope.spawn(move || Served::spawn(&mut command(it))));
        starts.map(|start| start.join().unwrap())
    });
    hosts.iter().for_each(|host| host.hears_of(N));
    hosts
}

impl Served {
    pub fn hears_of(&self, hosts: usize) {
        wait_for("the other hosts", || {
            (self.metric("tickshard_cluster_hosts") == hosts as f64).then_some(())
        });
    }

    pub fn get(&self, path: &str) -> Value {
        self.json("GET", path, "").1
    }

    pub fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Returns once all its threads have stopped, which the signal alone does not wait for.
    pub fn pause(&self) {
        self.send(Signal::STOP);
        waitpid(Some(Pid::from_child(&self.child)), WaitOptions::UNTRACED).unwrap();
    }

    pub fn has(&self, token: &str) -> bool {
        token.parse::<SeatToken>().unwrap().server == self.listen.to_string()
    }

    /// The id and the token of a room of one seat that `caller` has had placed on this host.
    pub fn room_through(&self, caller: &Served, zone: u32, player: u64) -> (String, String) {
        let body = json!({ "type": "lockstep", "seats": [{ "zone": zone, "player": player.to_string() }] });
        let mut ballast: Vec<String> = Vec::new();
        let room = wait_for("a room on this host", || {
            let room = caller.call("POST", "/v1/rooms", body.clone()).1;
            let [id, token] =
                [&room["id"], &room["seats"][0]["token"]].map(|it| it.as_str().map(String::from));
            let (id, token) = id.zip(token)?;
            ballast.extend((!self.has(&token)).then(|| id.clone()));
            self.has(&token).then_some((id, token))
        });
        for id in ballast {
            assert_eq!(caller.call("DELETE", &format!("/v1/rooms/{id}"), json!({})).0, 200);
        }
        room
    }

    /// Logs in, for as long as it is told to try again, and follows redirects.
    pub fn log_in(&self, zone: u32, player: u64) -> (SceneConnection, Position) {
        wait_for("a login", || {
            let login = Login::development(ZoneId(zone), PlayerId(player));
            let mut player = SceneConnection::connect(self.listen, login).unwrap();
            let position = until(&mut player, |event| match event {
                Event::Placed { position, .. } => Some(Some(position)),
                Event::Refused { reason: Reason::Overloaded, .. } => Some(None),
                Event::Redirected { .. } => None,
                other => panic!("{other:?}"),
            })?;
            player.ready();
            player.poll();
            Some((player, position))
        })
    }

    pub fn serves(&self, player: &SceneConnection) -> bool {
        player.socket().peer_addr().unwrap() == self.listen
    }

    /// Moves a player, and waits until this host's API has it there.
    pub fn sees_walk(&self, player: &mut SceneConnection, path: &str, x: f32) {
        player.report(&Motion::stopped([x, 0.0, 5.0], 0.0)).unwrap();
        wait_for("the move", || {
            player.poll();
            (self.get(path)["position"][0] == x).then_some(())
        });
    }

    /// By room, the reason of each of its `room.ended` events.
    pub fn results(&self) -> BTreeMap<String, Vec<String>> {
        by_room(&self.events("&type=room.ended"))
    }
}

pub fn until<T>(player: &mut SceneConnection, pick: impl Fn(Event) -> Option<T>) -> T {
    wait_for("an event", || pick(next_event(player)))
}

fn by_room(events: &[Value]) -> BTreeMap<String, Vec<String>> {
    let mut results = BTreeMap::<_, Vec<_>>::new();
    for room in events.iter().filter(|it| it["type"] == "room.ended").map(|it| &it["data"]) {
        let [id, reason] = ["id", "reason"].map(|key| room[key].as_str().unwrap().to_owned());
        results.entry(id).or_default().push(reason);
    }
    results
}

/// A run of `tickshard load`.
pub struct Bots(Option<Child>);

impl Bots {
    /// They log in at the first host, and call the API of the first that answers.
    pub fn start<'a>(args: &str, hosts: impl IntoIterator<Item = &'a Served>) -> Self {
        let hosts = Vec::from_iter(hosts);
        let admins: Vec<_> = hosts.iter().map(|it| it.admin.to_string()).collect();
        let args = format!(
            "load {args} --json --connect {} --admin {}",
            hosts[0].listen,
            admins.join(",")
        );
        Self(Some(tickshard(&args).stdout(Stdio::piped()).spawn().unwrap()))
    }

    /// Whether their checks passed, and their report.
    pub fn finish(mut self) -> (bool, Value) {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        (output.status.success(), serde_json::from_slice(&output.stdout).unwrap())
    }

    #[track_caller]
    pub fn pass(self) -> Value {
        let (passed, report) = self.finish();
        assert!(passed, "{report}");
        report
    }
}

impl Drop for Bots {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            child.kill().ok();
            child.wait().ok();
        }
    }
}

/// Waits until so many rooms run, and returns them.
pub fn running(host: &Served, count: usize) -> Vec<Value> {
    let rooms = wait_for("the rooms to run", || {
        host.get("/v1/rooms?state=running&limit=1000")["rooms"]
            .as_array()
            .filter(|it| it.len() == count)
            .cloned()
    });
    rooms.iter().map(|room| host.room(room["id"].as_str().unwrap())).collect()
}

#[derive(Clone)]
pub struct Backend {
    url: String,
    pub is_down: Arc<AtomicBool>,
    events: Arc<Mutex<Vec<Value>>>,
}

impl Backend {
    pub fn start() -> Self {
        let (is_down, events) = (Arc::<AtomicBool>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (down, taken) = (is_down.clone(), events.clone());
        let url = listen(move |body| {
            let status = if down.load(SeqCst) { 503 } else { 200 };
            taken
                .lock()
                .unwrap()
                .extend(serde_json::from_slice(body).ok().filter(|_| status == 200));
            (status, String::new())
        });
        Self { url, is_down, events }
    }

    /// A host that sends it webhooks.
    pub fn serve(&self, url: &str) -> Command {
        let mut command = serve(url);
        command
            .env("TICKSHARD_WEBHOOK_URL", &self.url)
            .env("TICKSHARD_WEBHOOK_SECRET", format!("whsec_{}", "A".repeat(32)));
        command
    }

    /// Waits until nothing is left to send, and asserts that it has had every event, and each once.
    #[track_caller]
    pub fn has_had_all(&self, postgres: &super::postgres::Postgres, host: &Served) {
        let stored = host.events("");
        wait_for("the webhooks", || {
            (postgres.sql("SELECT count(*) FROM deliveries") == "0").then_some(())
        });
        let mut taken = self.events.lock().unwrap().clone();
        taken.sort_by_key(|it| it["id"].as_str().unwrap().parse::<u64>().unwrap());
        assert!(
            !stored.is_empty() && taken.starts_with(&stored),
            "{} of {}",
            taken.len(),
            stored.len()
        );
    }
}
