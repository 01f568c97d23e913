//! The fuzz targets. Each module has `run`, which plays a script and says whether it got to the state that
//! the target is for, and `seeds`, all of which do.

pub mod link_handshake;
pub mod link_packets;
pub mod replays;
pub mod snapshots;
pub mod stream;
pub mod tables;

mod game;
mod link;
pub mod mutate;
pub mod script;

use std::path::Path;

use script::Script;

/// libFuzzer's own `-malloc_limit_mb` works only with a sanitizer.
const MOST_BYTES: u64 = 32 << 20;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&Script) -> bool,
    pub seeds: Vec<Script>,
}

impl Target {
    pub fn play(&self, input: &[u8]) -> bool {
        let (script, mut got_there) = (Script::read(input), false);
        let peak = allocation_counter::measure(|| got_there = (self.run)(&script)).bytes_max;
        assert!(peak <= MOST_BYTES, "an input of {} bytes took {peak}", input.len());
        got_there
    }

    /// Checks the seeds, and writes them where `cargo fuzz run` looks.
    pub fn sow(&self) {
        let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(self.name);
        std::fs::create_dir_all(&corpus).unwrap();
        for (index, seed) in self.seeds.iter().map(Script::write).enumerate() {
            assert!(self.play(&seed), "seed {index} of {} does not get far enough", self.name);
            std::fs::write(corpus.join(format!("seed-{index}")), seed).unwrap();
        }
    }
}

/// The binary of a module. Built without `cargo fuzz`, it plays the seeds and the files that it is given.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        static TARGET: std::sync::LazyLock<$crate::Target> = std::sync::LazyLock::new(|| {
            let (run, seeds) = ($crate::$name::run, $crate::$name::seeds());
            $crate::Target { name: stringify!($name), run, seeds }
        });

        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(init: TARGET.sow(), |input: &[u8]| { TARGET.play(input); });

        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            let usual = libfuzzer_sys::fuzzer_mutate;
            $crate::mutate::mutate(data, size, most, seed, &TARGET.seeds, usual)
        });

        #[cfg(not(fuzzing))]
        fn main() {
            TARGET.sow();
            std::env::args().skip(1).for_each(|path| _ = TARGET.play(&std::fs::read(path).unwrap()));
        }
    };
}
