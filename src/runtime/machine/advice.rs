//! The settings that hold a server back, each as it is and as it should be.

use std::collections::BTreeSet;
use std::io;

use serde::Serialize;

use super::{CPUS, LISTEN_BACKLOG, Layout, Machine, UDP_BUFFER_BYTES};
use crate::config::CoreList;

/// About twice the streams that a shard can serve.
const FILES_A_SHARD: usize = 16_384;
/// A tenth of the lateness that a tick is allowed.
const WAKE_UP_US: u32 = 200;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Change,
    /// The change helps on a host that does nothing else.
    Consider,
    Ok,
}

#[derive(Serialize)]
pub struct Advice {
    pub setting: String,
    pub value: String,
    pub verdict: Verdict,
    pub reason: &'static str,
    /// What to do, unless the setting is as it should be.
    pub action: Option<String>,
}

/// A setting, and why it matters.
struct Topic<'a>(&'a str, &'static str);

impl Topic<'_> {
    fn unless(self, is_good: bool, value: impl ToString, action: impl Into<String>) -> Advice {
        Advice {
            setting: self.0.into(),
            value: value.to_string(),
            verdict: if is_good { Verdict::Ok } else { Verdict::Change },
            reason: self.1,
            action: (!is_good).then(|| action.into()),
        }
    }
}

impl Advice {
    fn optional(self) -> Self {
        Self { verdict: self.verdict.max(Verdict::Consider), ..self }
    }
}

/// What came of trying the kernel's interfaces on this very host.
pub struct Trials {
    pub ring: io::Result<()>,
    /// The name of the interface on which AF_XDP works.
    pub xdp: io::Result<String>,
    pub wants_xdp: bool,
}

/// Says what an operator should change on a machine.
pub struct Advisor<'a>(pub &'a Machine);

impl Advisor<'_> {
    /// What is to be changed comes first. What this host does not show is left out.
    pub fn advise(&self, layout: &Layout, trials: Option<Trials>) -> Vec<Advice> {
        let cores = &layout.pinned;
        let singles = [
            self.kernel(),
            self.io_uring(),
            trials.as_ref().map(|trials| sandbox(&trials.ring)),
            trials.as_ref().map(xdp),
            self.at_least(
                "net.core.rmem_max",
                UDP_BUFFER_BYTES,
                "Inputs are dropped when a shard's UDP buffer is full.",
            ),
            self.at_least(
                "net.core.wmem_max",
                UDP_BUFFER_BYTES,
                "A tick's datagrams leave in one burst, which has to fit.",
            ),
            self.at_least(
                "net.core.somaxconn",
                LISTEN_BACKLOG,
                "After an outage, every player connects at once.",
            ),
            self.open_files(layout.shards),
            self.quota(),
            self.hyperthreads(cores),
            self.governor(cores),
            self.idle_states(cores),
            self.isolation(cores),
            self.clock(),
            self.irqbalance(),
        ];
        let interfaces = self.0.list("sys/class/net");
        let queues = interfaces.iter().map(|name| self.queues(name, cores));
        let mut advice: Vec<_> = singles.into_iter().chain(queues).flatten().collect();
        advice.sort_by_key(|advice| advice.verdict);
        advice
    }

    fn kernel(&self) -> Option<Advice> {
        let release: String = self.0.read("proc/sys/kernel/osrelease")?;
        let numbers = release.split(|letter: char| !letter.is_ascii_digit()).take(2);
        let version: Vec<u32> = numbers.filter_map(|number| number.parse().ok()).collect();
        let topic = Topic("kernel", "On an older one, shards fall back from io_uring to epoll.");
        Some(topic.unless(version >= vec![6, 1], release, "run Linux 6.1 or later"))
    }

    fn io_uring(&self) -> Option<Advice> {
        let disabled: u8 = self.0.read("proc/sys/kernel/io_uring_disabled")?;
        let groups = ["Gid:", "Groups:"].map(|name| self.0.field("proc/self/status", name));
        let is_member =
            self.0.read::<String>("proc/sys/kernel/io_uring_group").is_some_and(|group| {
                groups.iter().flatten().flat_map(|ids| ids.split_whitespace()).any(|id| id == group)
            });
        let topic =
            Topic("kernel.io_uring_disabled", "Without io_uring, shards fall back to epoll.");
        let action = "sysctl -w kernel.io_uring_disabled=0, or with 1, put the server's user in kernel.io_uring_group";
        Some(topic.unless(disabled == 0 || disabled == 1 && is_member, disabled, action))
    }

    fn at_least(&self, name: &str, least: usize, reason: &'static str) -> Option<Advice> {
        let value: usize = self.0.read(&format!("proc/sys/{}", name.replace('.', "/")))?;
        Some(Topic(name, reason).unless(value >= least, value, format!("sysctl -w {name}={least}")))
    }

    fn open_files(&self, shards: usize) -> Option<Advice> {
        let limits = self.0.field("proc/self/limits", "Max open files")?;
        let (hard, least) = (limits.split_whitespace().nth(1)?, shards * FILES_A_SHARD);
        let topic = Topic("open files", "Each player in a scene takes one, up to the hard limit.");
        let action = format!("set LimitNOFILE or `ulimit -Hn` to {least} or more");
        Some(topic.unless(hard.parse().is_ok_and(|hard: usize| hard >= least), hard, action))
    }

    fn quota(&self) -> Option<Advice> {
        self.0.read::<String>("proc/self/cgroup")?;
        let quota = self.0.cpu_quota();
        let value = quota.map_or("none".into(), |cores| format!("{cores} cores"));
        let topic = Topic(
            "CPU quota",
            "A cgroup that has used its quota stands still, ticks and all, until its next period.",
        );
        Some(topic.unless(
            quota.is_none(),
            value,
            "give the server whole cores (a cpuset) and no CPU limit",
        ))
    }

    fn hyperthreads(&self, cores: &[usize]) -> Option<Advice> {
        cores.iter().find(|&&core| !self.0.siblings(core).is_empty())?;
        let firsts = CoreList(self.one_thread_each(cores));
        let value = format!("{} shards on {} physical cores", cores.len(), firsts.0.len());
        let topic = Topic(
            "hyperthreads",
            "Two shards on one physical core each hold fewer players, and slow each other's ticks.",
        );
        Some(
            topic
                .unless(
                    firsts.0.len() == cores.len(),
                    value,
                    format!("serve with --cores {firsts}"),
                )
                .optional(),
        )
    }

    fn governor(&self, cores: &[usize]) -> Option<Advice> {
        let governor = |&core: &usize| {
            Some((
                core,
                self.0.read::<String>(&format!("{CPUS}/cpu{core}/cpufreq/scaling_governor"))?,
            ))
        };
        let governors: Vec<_> = cores.iter().filter_map(governor).collect();
        let slow: Vec<_> = governors.iter().filter(|(_, name)| name != "performance").collect();
        let (value, list) = (
            &slow.first().copied().or(governors.first())?.1,
            CoreList(slow.iter().map(|(core, _)| *core).collect()),
        );
        let topic = Topic(
            "frequency governor",
            "A shard works in short bursts, which other governors run at a low clock.",
        );
        Some(topic.unless(
            slow.is_empty(),
            value,
            format!("cpupower -c {list} frequency-set -g performance"),
        ))
    }

    fn idle_states(&self, cores: &[usize]) -> Option<Advice> {
        let states =
            cores.iter().map(|core| format!("{CPUS}/cpu{core}/cpuidle")).flat_map(|folder| {
                self.0.list(&folder).into_iter().map(move |state| format!("{folder}/{state}"))
            });
        let enabled = states.filter(|state| self.0.read(&format!("{state}/disable")) != Some(1));
        let slowest: u32 =
            enabled.filter_map(|state| self.0.read(&format!("{state}/latency"))).max()?;
        let topic = Topic(
            "idle states",
            "A shard sleeps between ticks, and a tick is late by the time that its core takes to wake.",
        );
        let action =
            format!("cpupower -c {} idle-set -D {}", CoreList(cores.into()), WAKE_UP_US + 1);
        Some(
            topic.unless(slowest <= WAKE_UP_US, format!("{slowest} µs to wake"), action).optional(),
        )
    }

    fn isolation(&self, cores: &[usize]) -> Option<Advice> {
        let value: String = self.0.read(&format!("{CPUS}/isolated"))?;
        let isolated = self.0.cores(&format!("{CPUS}/isolated"));
        // The first physical core is for everything else, which a small host cannot spare.
        let may_have = |core: &usize| *core != 0 && !self.0.siblings(0).contains(core);
        let shards: Vec<_> = self.one_thread_each(cores).into_iter().filter(may_have).collect();
        let whole: BTreeSet<_> =
            shards.iter().flat_map(|&core| self.0.siblings(core)).chain(shards.clone()).collect();
        let is_worth_it = self.0.online().len() >= 4 && !shards.is_empty();
        let [whole, shards] = [whole.into_iter().collect(), shards].map(CoreList);
        let topic = Topic(
            "isolated cores",
            "Any other thread that runs on a shard's core makes its ticks late.",
        );
        let action = format!(
            "boot with isolcpus=managed_irq,domain,{whole}, and serve with --cores {shards}"
        );
        let (is_good, value) = (
            cores.iter().all(|core| isolated.contains(core)),
            if value.is_empty() { "none" } else { &value },
        );
        is_worth_it.then(|| topic.unless(is_good, value, action).optional())
    }

    fn one_thread_each(&self, cores: &[usize]) -> Vec<usize> {
        cores.iter().copied().filter(|&core| self.0.earlier_siblings(core, cores) == 0).collect()
    }

    fn clock(&self) -> Option<Advice> {
        let source: String =
            self.0.read("sys/devices/system/clocksource/clocksource0/current_clocksource")?;
        let topic = Topic(
            "clock source",
            "With hpet, acpi_pm or jiffies, reading the clock is a system call.",
        );
        let is_slow = ["hpet", "acpi_pm", "jiffies"].contains(&source.as_str());
        Some(topic.unless(!is_slow, source, "find in `dmesg` why the kernel gave up the TSC"))
    }

    fn irqbalance(&self) -> Option<Advice> {
        let is_irqbalance = |pid: &String| {
            self.0
                .read::<String>(&format!("proc/{pid}/comm"))
                .is_some_and(|name| name == "irqbalance")
        };
        self.0.list("proc").into_iter().find(is_irqbalance)?;
        let topic = Topic("irqbalance", "It moves interrupts away from where they were put.");
        Some(topic.unless(false, "running", "stop it before running spread-interrupts").optional())
    }

    fn queues(&self, name: &str, cores: &[usize]) -> Option<Advice> {
        let folder = format!("sys/class/net/{name}");
        let is_up = self.0.read::<String>(&format!("{folder}/operstate"))? == "up";
        let mut queues = self.0.list(&format!("{folder}/queues"));
        queues.retain(|queue| queue.starts_with("rx-"));
        let is_steered = queues.iter().any(|queue| {
            let mask = self.0.read::<String>(&format!("{folder}/queues/{queue}/rps_cpus"));
            mask.is_some_and(|mask| mask.contains(|digit| digit != '0' && digit != ','))
        });
        let setting = format!("{name} receive queues");
        let topic = Topic(
            &setting,
            "One core takes all the interrupts of a queue, and can be the limit for every shard.",
        );
        let value = format!("{}{}", queues.len(), if is_steered { ", with RPS" } else { "" });
        // The kernel keeps RPS off isolated cores.
        let (isolated, mut others) = (self.0.cores(&format!("{CPUS}/isolated")), self.0.online());
        others.retain(|core| !isolated.contains(core));
        let mut action = format!("spread-interrupts {name} {}", CoreList(cores.into()));
        if cores.iter().any(|core| isolated.contains(core)) {
            action += &format!(", or with {} if it cannot have more queues", CoreList(others));
        }
        let is_real = self.0.root.join(&folder).join("device").exists();
        (is_up && is_real)
            .then(|| topic.unless(is_steered || queues.len() >= cores.len(), value, action))
    }
}

fn sandbox(ring: &io::Result<()>) -> Advice {
    let topic = Topic("io_uring", "On epoll, a player in a scene costs about a sixth more.");
    let value = ring.as_ref().map_or_else(ToString::to_string, |()| "works".into());
    topic.unless(
        ring.is_ok(),
        value,
        "in a container, use tuning/seccomp.json; else raise the limit on locked memory",
    )
}

fn xdp(Trials { xdp, wants_xdp, .. }: &Trials) -> Advice {
    let topic =
        Topic("xdp", "With `--udp xdp`, rooms take less CPU, but pass by the firewall and NAT.");
    let advice = match xdp {
        Ok(interface) => {
            let action = "set `udp = \"xdp\"`, if this host's datagrams need neither";
            topic.unless(*wants_xdp, format!("works on {interface}"), action)
        }
        Err(error) if error.kind() == io::ErrorKind::ResourceBusy => {
            let action = "stop that program, unless it is this server";
            return topic.unless(false, format!("in use: {error}"), action).optional();
        }
        Err(error) => {
            topic.unless(false, format!("cannot work: {error}"), "mend that, or stay with sockets")
        }
    };
    if *wants_xdp { advice } else { advice.optional() }
}
