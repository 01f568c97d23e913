//! The demo world's rules. They use only what any studio can: `tickshard::rules`.

pub mod city;
pub mod flags;

use tickshard::rules::Rules;

pub fn rules() -> Rules {
    Rules::default()
        .arena("arena", flags::VERSION, flags::Flags::new)
        .scene("city", city::City::new)
}
