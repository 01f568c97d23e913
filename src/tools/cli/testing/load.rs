//! `tickshard load`: runs bots against a server, which it starts unless it is given one.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, value_parser};

use tickshard_client::net::Options;
use tickshard_proto::ZoneId;

use crate::base::text;
use crate::config::Io;
use crate::rules::Rules;
use crate::tools::bots::impair::{Impairment, Trace};
use crate::tools::bots::{self, Drops, LoadPlan, LoadReport, LoadTarget, Venue};
use crate::tools::cli::options::{ConfigArgs, shard_count};
use crate::{Config, Error, ErrorKind, runtime};

pub const EXAMPLES: &str = "\
It exits 1 if a count that is marked ✗ is not zero.

Examples:
  tickshard load scene --players 3000 --shards 1
  tickshard load scene --crowd walkers.csv --seconds 30
  tickshard load transfer --players 1000 --shards 2 --drop-every 1
  tickshard load lockstep --players 200 --loss 5 --delay 50 --jitter 10 --json
  tickshard load arena --players 500 --room-size 100 --shards 1
  tickshard load lockstep --players 3000 --sample 50 --shards 1
  tickshard load arena --players 100 --replace-every 2
  tickshard load queue --players 1000
  tickshard load queue --players 1000 --drop-in lockstep
  tickshard load lockstep --connect 127.0.0.1:7400 --admin 127.0.0.1:7401";

#[derive(Subcommand)]
pub enum Load {
    /// Bots walk the first scene, and hold what they see to the view rules
    #[command(after_help = EXAMPLES)]
    Scene {
        #[command(flatten)]
        common: Common,
        /// Walk the paths of a CSV file with the columns time, id, x and z, in real time
        #[arg(long, value_name = "FILE", conflicts_with = "players")]
        crowd: Option<PathBuf>,
        /// Check only N bots in full. The others are light, and cost less than their players
        #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
        #[arg(conflicts_with_all = ["crowd", "websocket", "tls_ca", "drop_every"])]
        sample: Option<u32>,
    },
    /// Bots keep changing scene and line, and check that none of them is lost or in two places
    #[command(after_help = EXAMPLES)]
    Transfer {
        #[command(flatten)]
        common: Common,
    },
    /// Bots play battles, each sending a 16-byte input a tick, and compare their frames
    #[command(after_help = EXAMPLES)]
    Lockstep {
        #[command(flatten)]
        common: Common,
        /// Seats in each room
        #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u8).range(1..=64))]
        room_size: u8,
        #[command(flatten)]
        rooms: RoomBots,
        #[command(flatten)]
        network: Network,
    },
    /// Bots play capture the flag, and check the server's hits, claims and states against their screens
    #[command(after_help = EXAMPLES)]
    Arena {
        #[command(flatten)]
        common: Common,
        /// Seats in each room
        #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u8).range(1..=128))]
        room_size: u8,
        #[command(flatten)]
        rooms: RoomBots,
        #[command(flatten)]
        network: Network,
    },
    /// Bots search for one match after another, and check that each entry ends once and each match is one seat
    #[command(after_help = EXAMPLES)]
    Queue {
        #[command(flatten)]
        common: Common,
        /// The queue [default: the config's first by name]
        #[arg(long, value_name = "NAME")]
        queue: Option<String>,
        /// All bots drop into this room type at once, and check that they fill the fewest rooms
        #[arg(long, value_name = "TYPE", conflicts_with_all = ["queue", "drop_every"])]
        drop_in: Option<String>,
    },
}

#[derive(Args)]
pub struct Common {
    #[command(flatten)]
    config: ConfigArgs,
    /// Use the running server at this address, and start none
    #[arg(long, value_name = "ADDR", conflicts_with_all = ["shards", "io"])]
    connect: Option<SocketAddr>,
    /// The running server's HTTP API, or those of a cluster's hosts, with commas [default: the config's]
    #[arg(long, value_name = "ADDR", requires = "connect", value_delimiter = ',')]
    admin: Vec<SocketAddr>,
    /// The bots' zone
    #[arg(long, value_name = "N", default_value_t = 1)]
    zone: u32,
    /// Shards of the server that is started. With cores to spare, the bots keep off theirs
    #[arg(long, value_name = "N", value_parser = shard_count())]
    shards: Option<usize>,
    /// The back end of the server that is started
    #[arg(long)]
    io: Option<Io>,
    /// Streams are WebSockets
    #[arg(long)]
    websocket: bool,
    /// Streams use TLS, and trust the authorities in this PEM file. The certificate must name the server's IP address
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// Streams use no TLS even beyond loopback, for a server with `tls.elsewhere = true`
    #[arg(long, conflicts_with = "tls_ca")]
    without_tls: bool,
    /// The number of bots
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(1..=100_000))]
    players: u32,
    /// How long to measure, from when all are in
    #[arg(long, value_name = "S", default_value = "10", value_parser = seconds)]
    seconds: Duration,
    /// Decides the bots' paths and inputs, and which datagrams are lost
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Every S seconds one bot of each room or scene vanishes, and returns as a new client
    #[arg(long, value_name = "S", value_parser = seconds)]
    drop_every: Option<Duration>,
    /// How long a vanished bot stays away
    #[arg(long, value_name = "S", default_value = "2", value_parser = seconds, requires = "drop_every")]
    drop_for: Duration,
    /// Print one JSON object in place of the table
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub struct RoomBots {
    /// Every S seconds one bot of each room quits, and a new player takes over its seat
    #[arg(long, value_name = "S", value_parser = seconds)]
    replace_every: Option<Duration>,
    /// Check only the rooms of the first N bots in full. The other bots are light, and cost less than their players
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..), conflicts_with = "no_udp")]
    sample: Option<u32>,
}

#[derive(Args)]
#[command(next_help_heading = "Each bot's network, in each direction")]
pub struct Network {
    /// Play over a stream, as a browser does
    #[arg(long, conflicts_with_all = ["loss", "duplicate", "delay", "jitter", "trace"])]
    no_udp: bool,
    /// Datagrams lost
    #[arg(long, value_name = "PCT", default_value = "0", value_parser = percent)]
    loss: f64,
    /// Datagrams that arrive twice
    #[arg(long, value_name = "PCT", default_value = "0", value_parser = percent)]
    duplicate: f64,
    /// One-way delay
    #[arg(long, value_name = "MS", default_value_t = 0)]
    delay: u16,
    /// Up to this much more or less delay, which reorders
    #[arg(long, value_name = "MS", default_value_t = 0)]
    jitter: u16,
    /// The first bot of each room goes through the link traces PREFIX.up and PREFIX.down
    #[arg(long, value_name = "PREFIX")]
    trace: Option<PathBuf>,
}

impl Load {
    pub fn prints_json(&self) -> bool {
        self.common().json
    }

    pub fn run(&self, rules: &Rules) -> Result<LoadReport, Error> {
        runtime::raise_descriptor_limit();
        let (common, plan) = (self.common(), self.common().plan(self.sample()));
        let config = || common.config(rules);
        // Each workload reads its files first, so that a mistake in them starts no server.
        match self {
            Self::Scene { crowd, .. } => {
                let config = config()?;
                let read = |path| bots::Crowd::read(path, &config, ZoneId(common.zone));
                let crowd = crowd.as_deref().map(read).transpose()?;
                bots::scene(&common.target(config)?, plan, crowd)
            }
            Self::Transfer { .. } => bots::transfer(&common.target(config()?)?, plan),
            Self::Lockstep { room_size, rooms, network, .. } => {
                let battles = network.battles(*room_size, rooms)?;
                bots::lockstep(&common.target(config()?)?, plan, &battles)
            }
            Self::Arena { room_size, rooms, network, .. } => {
                let battles = network.battles(*room_size, rooms)?;
                bots::arena::arena(&common.target(config()?)?, plan, &battles)
            }
            Self::Queue { queue, drop_in, .. } => {
                let venue =
                    drop_in.clone().map_or_else(|| Venue::Queue(queue.clone()), Venue::DropIn);
                bots::queue(&common.target(config()?)?, plan, &venue)
            }
        }
    }

    fn sample(&self) -> Option<u32> {
        match self {
            Self::Scene { sample, .. } => *sample,
            Self::Transfer { .. } | Self::Queue { .. } => None,
            Self::Lockstep { rooms, .. } | Self::Arena { rooms, .. } => rooms.sample,
        }
    }

    fn common(&self) -> &Common {
        let (Self::Scene { common, .. }
        | Self::Transfer { common }
        | Self::Lockstep { common, .. }
        | Self::Arena { common, .. }
        | Self::Queue { common, .. }) = self;
        common
    }
}

impl Network {
    fn battles(&self, room_size: u8, rooms: &RoomBots) -> Result<bots::RoomOptions, Error> {
        let [delay, jitter] =
            [self.delay, self.jitter].map(|millis| Duration::from_millis(millis.into()));
        Ok(bots::RoomOptions {
            room_size: room_size.into(),
            replace_every: rooms.replace_every,
            on_streams: self.no_udp,
            impairment: Impairment { loss: self.loss, duplicate: self.duplicate, delay, jitter },
            traces: self.trace.as_deref().map(Trace::read_both).transpose()?,
        })
    }
}

impl Common {
    fn config(&self, rules: &Rules) -> Result<Config, Error> {
        Ok(self.config.load()?.bind_rules(rules)?)
    }

    fn target(&self, mut config: Config) -> Result<LoadTarget, Error> {
        let mut options =
            if self.websocket { Options::default().websocket() } else { Options::default() };
        if let Some(path) = &self.tls_ca {
            let trusting = options.tls_trusting(text::read(path)?.as_bytes());
            options = trusting
                .map_err(|error| Error::caused(ErrorKind::Invalid, path.display(), error))?;
        }
        if self.without_tls {
            options = options.without_tls();
        }
        let mut target = match self.connect {
            Some(listen) if self.admin.is_empty() => {
                LoadTarget::running(listen, vec![config.admin], config)
            }
            Some(listen) => LoadTarget::running(listen, self.admin.clone(), config),
            None => {
                config.shards = self.shards.or(config.shards);
                LoadTarget::start(self.config.file(), self.io, config)?
            }
        };
        (target.options, target.zone) = (options, ZoneId(self.zone));
        Ok(target)
    }

    fn plan(&self, sample: Option<u32>) -> LoadPlan {
        LoadPlan {
            players: self.players as usize,
            sample: sample.unwrap_or(u32::MAX) as usize,
            duration: self.seconds,
            seed: self.seed,
            drops: self.drop_every.map(|every| Drops { every, lasting: self.drop_for }),
        }
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds from 0.1 to 86400")
}

/// Parses a percentage, and returns it as a fraction of 1.
fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse::<f64>().ok();
    let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage from 0 to 100")
}
