//! Lockstep across a veth pair, sent through sockets and through AF_XDP in turn:
//! `cargo bench --bench xdp`. It needs root and iproute2, and makes two network namespaces.

mod served;

use std::process::{Command, Stdio};

use serde_json::Value;

use served::{BINARY, SECRET, wait_for};

const PLAYERS: usize = 2500;
const ROUNDS: usize = 5;
const ADDRESSES: &str = "198.18.0.1:7400 --admin 198.18.0.1:7401";

/// The names of the server's namespace and of the bots'.
struct Hosts([String; 2]);

impl Hosts {
    fn new() -> Self {
        let hosts =
            Self(["server", "bots"].map(|it| format!("tickshard-{}-{it}", std::process::id())));
        let [server, bots] = &hosts.0;
        hosts.0.iter().for_each(|host| ip(&format!("netns add {host}")));
        ip(&format!("link add eth0 netns {server} type veth peer eth0 netns {bots}"));
        for (number, host) in (1..).zip(&hosts.0) {
            ip(&format!("-n {host} address add 198.18.0.{number}/24 dev eth0"));
            ip(&format!("-n {host} link set eth0 up"));
        }
        hosts
    }

    /// Runs `tickshard` on a host, and on the core with that host's number.
    fn tickshard(&self, host: usize, args: &str) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.0[host], "taskset", "-c", &host.to_string(), BINARY]);
        command.args(args.split(' ')).env("TICKSHARD_LOG_LEVEL", "error");
        command.envs(
            ["TICKSHARD_TICKET_SECRET", "TICKSHARD_ADMIN_TOKEN"]
                .map(|name| (name, SECRET.replace(' ', "-"))),
        );
        command
    }

    /// The server's microseconds a player-second.
    fn measure(&self, udp: &str) -> f64 {
        let (data, config) =
            (tempfile::tempdir().unwrap(), served::plain_scene("[limits]\nbusy_percent = 100"));
        let ready = data.path().join("ready");
        let mut serve =
            self.tickshard(0, &format!("serve --udp {udp} --tls-elsewhere --listen {ADDRESSES}"));
        serve.arg("--data").arg(data.path()).arg("--ready-file").arg(&ready);
        let mut server =
            serve.arg("--config").arg(config.path()).arg("--stop-with-parent").spawn().unwrap();
        wait_for("the server", || ready.exists().then_some(()));
        let load = format!(
            "load lockstep --players {PLAYERS} --sample 20 --seconds 6 --json --connect {ADDRESSES}"
        );
        let output = self.tickshard(1, &load).stderr(Stdio::inherit()).output().unwrap();
        server.kill().and(server.wait()).unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(output.status.success(), "{report}");
        report["server"]["cpu_us_per_player_s"].as_f64().unwrap()
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        self.0.iter().for_each(|host| ip(&format!("netns delete {host}")));
    }
}

fn ip(args: &str) {
    assert!(Command::new("ip").args(args.split(' ')).status().unwrap().success(), "ip {args}");
}

fn main() {
    let hosts = Hosts::new();
    let round = |_| {
        let [sockets, xdp] = ["sockets", "xdp"].map(|udp| hosts.measure(udp));
        println!("sockets {sockets:.0} µs, xdp {xdp:.0} µs a player-second");
        xdp / sockets
    };
    let mut ratios = Vec::from_iter((0..ROUNDS).map(round));
    ratios.sort_by(f64::total_cmp);
    println!("the median ratio is {:.2}", ratios[ROUNDS / 2]);
}
