//! The demo world's rules: a city, and the arena that its gate leads to. They use only what any
//! studio can, which is `tickshard::rules`.

pub mod city;
pub mod flags;

use tickshard::rules::Rules;

pub fn rules() -> Rules {
    Rules::default()
        .arena("arena", flags::VERSION, flags::Flags::new)
        .retired_arena("arena", "1", flags::Flags::first_version)
        .scene("city", city::City::new)
}
