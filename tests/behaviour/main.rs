//! The server's behaviour, tested in memory on a virtual clock. One file a behaviour.

mod battle;
mod carriers;
mod city;
mod game;
mod lobby;
mod maps;
mod realm;
mod yard;

mod arena_claims;
mod arena_fields;
mod arena_last_word;
mod arena_life;
mod arena_maps;
mod arena_movement;
mod arena_newcomers;
mod arena_rewind;
mod arena_spectators;
mod arena_state;
mod config_pasted;
mod demo_world;
mod layers;
mod link_address;
mod link_handshake;
mod link_on_stream;
mod lockstep_checks;
mod lockstep_hosting;
mod lockstep_inputs;
mod lockstep_jitter;
mod lockstep_newcomers;
mod lockstep_pause;
mod lockstep_referee;
mod lockstep_rejoin;
mod lockstep_verdict;
mod match_queues;
mod match_rooms;
mod match_search;
mod match_teams;
mod released;
mod room_clock;
mod room_data;
mod room_life;
mod room_open;
mod room_replay;
mod room_restart;
mod room_spectators;
mod room_storing;
mod rules_backend;
mod scene_messages;
mod scene_moves;
mod scene_profiles;
mod scene_reports;
mod scene_rules;
mod scene_sight;
mod scene_vetoes;
mod scene_walls;
mod script_failures;
mod script_reload;
mod script_restart;
mod server_stall;
mod simulation;
mod stream_bad_input;
mod stream_carriers;
mod stream_login;
mod stream_proxy;
mod stream_resume;
mod stream_second_login;
mod stream_slow_reader;
mod stream_tickets;
mod stream_tls;
mod stream_websocket;
mod transfer_causes;
mod transfer_interrupted;
mod transfer_together;
mod world_drain;
mod world_kinds;
mod world_lines;
mod world_memory;
mod world_overload;
mod world_rights;

use std::time::Duration;

use tickshard::Config;
use tickshard::sim::Sim;
use tickshard_client::scene::{Event, Who};

/// A server of two shards with this config.
fn sim(config: &str) -> Sim {
    Sim::new(&Config::from_toml(config).unwrap())
}

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn is_news(event: &Event) -> bool {
    !matches!(
        event,
        Event::Arrived
            | Event::Appeared { who: Who::Npc(_), .. }
            | Event::Moved { who: Who::Npc(_), .. }
            | Event::Left { who: Who::Npc(_), .. }
    )
}
