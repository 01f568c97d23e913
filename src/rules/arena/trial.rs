//! Testing an arena's rules with no server.

use std::time::Duration;

use bytes::Bytes;
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{self, arena_event};

use super::{Arena, ArenaRules, Presence};
use crate::rules::SeatId;

/// An arena at 30 Hz with the default settings and a fixed seed, which a test steps by hand.
pub struct Trial<R> {
    /// The test may set the scene here.
    pub arena: Arena,
    /// The rules under test.
    pub rules: R,
    next: wire::ArenaTick,
    /// By seat.
    commands: Vec<u64>,
}

impl<R: ArenaRules> Trial<R> {
    /// With a seat for each of `sides`, whose players count from 1 and have an empty loadout.
    pub fn new(sides: &[u32], make: impl FnOnce(&mut Arena) -> R) -> Self {
        let seats = (1..).zip(sides).map(|(player, &side)| wire::Seat { zone: 1, player, side });
        let settings = crate::config::RoomSettings::default();
        let roster = wire::Roster {
            frame_hz: settings.frame_hz,
            seats: seats.collect(),
            arena: Some(settings.arena_setup()),
            ..Default::default()
        };
        let mut arena = Arena::new(&roster);
        arena.players.iter_mut().for_each(|player| player.loadout = Some(Vec::new()));
        Self {
            rules: arena.begin(make),
            arena,
            next: Default::default(),
            commands: vec![0; sides.len()],
        }
    }

    /// Queues a command for the next tick, from a client that sees the present.
    pub fn command(&mut self, seat: SeatId, data: &[u8]) {
        self.late_command(seat, data, Duration::ZERO);
    }

    /// Queues a command that was made this long before the next tick, by a client that saw that time.
    pub fn late_command(&mut self, seat: SeatId, data: &[u8], lag: Duration) {
        let lag = self.arena.subticks((lag.as_millis() as u32).min(self.arena.setup.rewind_ms));
        let command = wire::Command {
            data: Bytes::copy_from_slice(data),
            seen: lag.max(SUBTICKS),
            made: lag,
            ..Default::default()
        };
        let number = self.commands[seat.index()];
        self.commands[seat.index()] += 1;
        self.next.commands.push(wire::AppliedCommand {
            seat: seat.0.into(),
            number,
            command: Some(command),
            seen_beyond: 0,
        });
    }

    /// Queues a change of presence for the next tick.
    pub fn set_presence(&mut self, seat: SeatId, presence: Presence) {
        self.next
            .presence
            .push(wire::PresenceChange { seat: seat.0.into(), presence: presence.into() });
    }

    /// Runs one tick.
    pub fn tick(&mut self) {
        self.arena.run(&mut self.rules, &std::mem::take(&mut self.next));
    }

    /// Runs ticks for this long, or until the match is over.
    pub fn advance(&mut self, span: Duration) {
        let end = self.arena.time() + span;
        while self.arena.time() < end && self.result().is_none() {
            self.tick();
        }
    }

    /// Takes the kind and data of each event that a seat has been told.
    pub fn events(&mut self, seat: SeatId) -> Vec<(u32, Vec<u8>)> {
        let told = self.arena.events.extract_if(.., |event| event.0 == seat);
        let game = |(_, body)| {
            if let arena_event::Body::Game(it) = body {
                Some((it.kind, it.data.into()))
            } else {
                None
            }
        };
        told.filter_map(game).collect()
    }

    /// What the rules finished the match with.
    pub fn result(&self) -> Option<&[u8]> {
        self.arena.result.as_deref()
    }
}
