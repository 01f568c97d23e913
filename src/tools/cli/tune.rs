//! `tickshard tune`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::options::{ConfigArgs, ShardArgs};
use super::output::print;
use crate::Error;
use crate::base::error::ErrorKind;
use crate::config::{CoreList, UdpMode};
use crate::runtime::machine::{Advice, Advisor, Layout, Machine, Trials, Verdict};
use crate::runtime::{Xdp, try_ring};

const HELP: &str = "\
It changes nothing, and exits 0 whatever it finds. Limits and cgroups are those of this process, so run it
as the server is run, and with the same shards and cores.

Examples:
  tickshard tune
  tickshard tune --cores 2-15 --json";

/// Read this host's kernel and core settings, and say what to change
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Tune {
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    shards: ShardArgs,
    /// Print one JSON object, with `shards`, `cores` and `settings`
    #[arg(long)]
    json: bool,
    /// Where `proc` and `sys` are
    #[arg(long, hide = true, default_value = "/")]
    root: PathBuf,
}

impl Tune {
    pub fn run(self) -> Result<ExitCode, Error> {
        let (mut config, machine) = (self.config.load()?, Machine { root: self.root });
        self.shards.apply(&mut config);
        let usable = machine.allowed_cores();
        if usable.is_empty() {
            let status = machine.root.join("proc/self/status");
            let message = format!("cannot read the usable cores in {}", status.display());
            return Err(Error::of(ErrorKind::System, message));
        }
        let parallelism = machine
            .cpu_quota()
            .map_or(usable.len(), |quota| (quota as usize).clamp(1, usable.len()));
        let layout = Layout::new(&machine, &config, &usable, parallelism)?;
        // The default config listens on loopback, which says nothing of what the host could do.
        let wants_xdp = config.udp == UdpMode::Xdp;
        let listen = Some(config.listen.ip()).filter(|ip| wants_xdp || !ip.is_loopback());
        let trials = (machine.root == Machine::this().root).then(|| Trials {
            ring: try_ring(),
            xdp: Xdp::probe(listen.unwrap_or([0; 4].into()), layout.shards),
            wants_xdp,
        });
        let advice = Advisor(&machine).advise(&layout, trials);
        print(if self.json {
            json!({ "shards": layout.shards, "cores": layout.pinned, "settings": advice })
                .to_string()
        } else {
            let rows: String = advice.iter().map(row).collect();
            format!("Shards: {}, on the cores {}\n{rows}", layout.shards, CoreList(layout.pinned))
        })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn row(Advice { setting, value, verdict, reason, action }: &Advice) -> String {
    let verdict = match verdict {
        Verdict::Change => "CHANGE",
        Verdict::Consider => "consider",
        Verdict::Ok => "ok",
    };
    let more = action.iter().map(|action| format!("\n{:10}{reason}\n{:10}→ {action}", "", ""));
    format!("\n{verdict:10}{setting}: {value}{}", more.collect::<String>())
}
