//! The dungeon's server: the `tickshard` command line, with the game's rules in it.

use tickshard::rules::Rules;

fn main() -> std::process::ExitCode {
    tickshard::main_with(Rules::default().arena("dungeon", "1", dungeon::Dungeon::new))
}
