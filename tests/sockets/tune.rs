//! `tickshard tune`, on made-up hosts.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::served::{refusal, tickshard};

const CPUS: &str = "sys/devices/system/cpu";

/// Each path, its text on a host that is tuned and on one that is not, and the setting that then stands out.
const FILES: &[(&str, &str, &str, &str)] = &[
    ("proc/sys/kernel/osrelease", "6.12.9+deb13-amd64", "5.15.0-91-generic", "kernel"),
    ("proc/sys/kernel/io_uring_disabled", "1", "2", "kernel.io_uring_disabled"),
    ("proc/sys/kernel/io_uring_group", "27", "-1", "kernel.io_uring_disabled"),
    ("proc/sys/net/core/rmem_max", "4194304", "212992", "net.core.rmem_max"),
    ("proc/sys/net/core/wmem_max", "8388608", "212992", "net.core.wmem_max"),
    ("proc/sys/net/core/somaxconn", "8192", "4096", "net.core.somaxconn"),
    (
        "proc/self/limits",
        "Max open files  1024  524288  files",
        "Max open files  1024  4096  files",
        "open files",
    ),
    ("proc/812/comm", "sshd", "irqbalance", "irqbalance"),
    ("sys/fs/cgroup/games/cpu.max", "max 100000", "250000 100000", "CPU quota"),
    ("sys/devices/system/cpu/isolated", "2-7", "", "isolated cores"),
    (
        "sys/devices/system/cpu/cpu4/cpufreq/scaling_governor",
        "performance",
        "powersave",
        "frequency governor",
    ),
    ("sys/devices/system/cpu/cpu6/cpuidle/state2/disable", "1", "0", "idle states"),
    (
        "sys/devices/system/clocksource/clocksource0/current_clocksource",
        "tsc",
        "hpet",
        "clock source",
    ),
    (
        "sys/class/net/eth0/queues/rx-0/rps_cpus",
        "00000000,00000054",
        "00000000,00000000",
        "eth0 receive queues",
    ),
];

struct Host(TempDir);

impl Host {
    /// Four physical cores, whose threads are neighbours.
    fn tuned() -> Self {
        let host = Self(tempfile::tempdir().unwrap());
        FILES.iter().for_each(|(path, text, ..)| host.put(path, text));
        host.put(
            "proc/self/status",
            "Name:\ttickshard\nGid:\t9\t9\t9\t9\nGroups:\t4 27\nCpus_allowed_list:\t0-7",
        );
        host.put("proc/self/cgroup", "0::/games/tickshard.service");
        host.put(&format!("{CPUS}/online"), "0-7");
        for core in 0..8 {
            host.put(
                &format!("{CPUS}/cpu{core}/topology/thread_siblings_list"),
                &format!("{}-{}", core & !1, core | 1),
            );
            host.put(&format!("{CPUS}/cpu{core}/cpuidle/state1/latency"), "2");
        }
        host.put(&format!("{CPUS}/cpu6/cpuidle/state2/latency"), "800");
        host.put("sys/class/net/eth0/device/vendor", "0x8086");
        for interface in ["eth0", "docker0"] {
            host.put(&format!("sys/class/net/{interface}/operstate"), "up");
        }
        host
    }

    fn put(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }

    fn print(&self, args: &str) -> String {
        let output = tickshard(&format!("tune {args} --root")).arg(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn tune(&self, args: &str) -> Value {
        serde_json::from_str(&self.print(&format!("--json {args}"))).unwrap()
    }

    /// The settings that are not as they should be.
    fn faults(&self, args: &str) -> Vec<Value> {
        let settings = self.tune(args)["settings"].as_array().unwrap().clone();
        settings.into_iter().filter(|it| it["verdict"] != "ok").collect()
    }
}

#[test]
fn a_tuned_host_has_nothing_to_change_and_each_bad_setting_stands_out_alone() {
    let host = Host::tuned();
    assert_eq!(host.faults("--cores 2,4,6"), [(); 0].map(Value::from));
    for (path, good, bad, setting) in FILES {
        host.put(path, bad);
        let faults = host.faults("--cores 2,4,6");
        assert!(
            matches!(&faults[..], [only] if only["setting"] == *setting && only["action"].is_string()),
            "{path}: {faults:?}"
        );
        host.put(path, good);
    }
}

#[test]
fn it_says_what_to_type() {
    let host = Host::tuned();
    FILES.iter().for_each(|(path, _, bad, _)| host.put(path, bad));
    let text = host.print("--cores 2-6");
    for action in [
        "sysctl -w net.core.rmem_max=4194304",
        "cpupower -c 4 frequency-set -g performance",
        "serve with --cores 2,4,6",
        "isolcpus=managed_irq,domain,2-7, and serve with --cores 2,4,6",
        "spread-interrupts eth0 2-6",
    ] {
        assert!(text.contains(action), "{action} is not in:\n{text}");
    }
}

#[test]
fn shards_take_physical_cores_before_hyperthreads_within_the_mask_and_the_quota() {
    let host = Host::tuned();
    assert_eq!(host.tune("")["cores"], json!([0, 2, 4, 6, 1, 3, 5, 7]));
    assert_eq!(host.tune("--shards 3")["cores"], json!([0, 2, 4]));
    assert_eq!(host.tune("--cores 7,2-3")["cores"], json!([7, 2, 3]));
    host.put("proc/self/status", "Cpus_allowed_list:\t1-5");
    assert_eq!(host.tune("")["cores"], json!([1, 2, 4, 3, 5]));
    host.put("sys/fs/cgroup/cpu.max", "250000 100000");
    assert_eq!(host.tune("")["cores"], json!([1, 2]));

    host.put("proc/self/cgroup", "4:cpu,cpuacct:/docker/1f\n0::/");
    host.put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
    for (quota, shards) in [("-1", 2), ("150000", 1)] {
        host.put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", quota);
        assert_eq!(host.tune("")["shards"], shards);
    }
}

#[test]
fn what_a_sandbox_hides_is_left_out_and_this_host_can_be_read() {
    let host = Host(tempfile::tempdir().unwrap());
    assert!(refusal(tickshard("tune --root").arg(host.0.path())).contains("proc/self/status"));
    host.put("proc/self/status", "Cpus_allowed_list:\t0");
    host.put("proc/sys/net/core/rmem_max", "garbled");
    assert_eq!(host.tune(""), json!({ "shards": 1, "cores": [0], "settings": [] }));
    assert!(
        String::from_utf8(tickshard("tune").output().unwrap().stdout).unwrap().contains("kernel: ")
    );
}
