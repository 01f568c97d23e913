//! The town's server: the `tickshard` command line, with the game's rules in it.

use tickshard::rules::Rules;

fn main() -> std::process::ExitCode {
    tickshard::main_with(Rules::default().scene("town", |_| shop::Town::default()))
}
