//! Testing an arena's rules with no server.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tickshard_proto::snapshot::SUBTICKS;
use tickshard_proto::wire::{self, arena_event};

use super::{Arena, ArenaRules, EndReason, Presence, Refusal, tick};
use crate::backend::TrialBackend;
use crate::backend::exchange::{CallReply, Exchange};
use crate::backend::trial::Tried;
use crate::json::read_data;
use crate::map::{Atlas, Map};
use crate::{SeatId, TICK_HZ};

/// How far back a shot is tested, unless a room type says otherwise.
pub const DEFAULT_REWIND: Duration = Duration::from_millis(250);
/// How long claims are gathered, unless a room type says otherwise.
pub const DEFAULT_CLAIM_WINDOW: Duration = Duration::from_millis(100);
/// Whether a plausible hit that a client names stands, unless a room type says otherwise.
pub const DEFAULT_ATTACKER_FIRST: bool = true;

/// An arena at 30 Hz with the default settings and a fixed seed, which a test steps by hand.
pub struct Trial<R> {
    /// The arena, which the test may read and change between ticks.
    pub arena: Arena,
    /// The rules under test.
    pub rules: R,
    /// The record that the next tick will be given.
    next: wire::ArenaTick,
    /// For each seat, how many commands it has sent.
    commands: Vec<u64>,
    stored_keys: BTreeSet<String>,
}

impl<R: ArenaRules> Trial<R> {
    /// Makes the rules, in an arena with a seat for each of `sides`. The players' ids count from 1,
    /// and their loadouts are empty.
    pub fn new(sides: &[u32], make: impl FnOnce(&mut Arena) -> R) -> Self {
        let seats = Vec::from_iter(sides.iter().map(|&side| (side, Value::Null)));
        Self::with_data(&Value::Null, &seats, make)
    }

    /// The same, with the room's data, and with the side and the data of each seat.
    pub fn with_data(
        data: &Value,
        seats: &[(u32, Value)],
        make: impl FnOnce(&mut Arena) -> R,
    ) -> Self {
        Self::with_settings(&json!({}), data, seats, make)
    }

    /// The same, with these [settings](Arena::settings) too.
    pub fn with_settings(
        settings: &Value,
        data: &Value,
        seats: &[(u32, Value)],
        make: impl FnOnce(&mut Arena) -> R,
    ) -> Self {
        Self::with_maps(&[], settings, data, seats, make)
    }

    /// Makes the rules as [`new`](Self::new) does, in a room whose type has this map.
    pub fn on_map(map: &Map, sides: &[u32], make: impl FnOnce(&mut Arena) -> R) -> Self {
        let seats = Vec::from_iter(sides.iter().map(|&side| (side, Value::Null)));
        Self::with_maps(&[("map", map)], &json!({}), &Value::Null, &seats, make)
    }

    /// Makes the rules as [`with_settings`](Self::with_settings) does, with named maps that they can
    /// [choose](Arena::set_map) from. The first is the room type's own, unless its name is empty.
    pub fn with_maps(
        maps: &[(&str, &Map)],
        settings: &Value,
        data: &Value,
        seats: &[(u32, Value)],
        make: impl FnOnce(&mut Arena) -> R,
    ) -> Self {
        let named = maps.iter().filter(|(name, _)| !name.is_empty());
        let atlas =
            Atlas::new(named.map(|&(name, map)| (name.to_lowercase(), map.clone())).collect());
        let players =
            (1..).zip(seats).map(|(player, &(side, _))| wire::Seat { zone: 1, player, side });
        let setup = wire::ArenaSetup {
            rewind_ms: DEFAULT_REWIND.as_millis() as u32,
            claim_window_ms: DEFAULT_CLAIM_WINDOW.as_millis() as u32,
            attacker_first: DEFAULT_ATTACKER_FIRST,
            map: maps.first().map_or("", |map| map.0).into(),
            ..Default::default()
        };
        let mut arena = Arena::new(
            &wire::Roster {
                frame_hz: TICK_HZ,
                seats: players.collect(),
                data: data.to_string(),
                arena: Some(setup),
                ..Default::default()
            },
            atlas,
        );
        for (seat, (_, data)) in arena.seats().zip(seats) {
            let player = arena.player_mut(seat);
            (player.loadout, player.data) = (Some(Vec::new()), data.clone());
        }
        arena.exchange.settings = settings.clone();
        let (rules, commands) = (arena.set_up(make), vec![0; seats.len()]);
        Self { arena, rules, next: Default::default(), commands, stored_keys: BTreeSet::new() }
    }

    /// Lets the test play the store and the backend.
    pub fn backend(&mut self) -> TrialBackend<'_> {
        TrialBackend(self)
    }

    /// Asks for a new seat on `side`, or for the one that the newcomer `replaces`. If the rules
    /// agree, the newcomer is seated at once and is online, as the start of the next tick.
    pub fn join(
        &mut self,
        side: u32,
        data: &Value,
        replaces: Option<SeatId>,
    ) -> Result<SeatId, Refusal> {
        let ids = self.arena.seats().map(|seat| self.arena.player(seat).player.0);
        let player = Some(wire::Seat { zone: 1, player: ids.max().unwrap_or(0) + 1, side });
        let seat = replaces.unwrap_or(SeatId(self.commands.len() as u16));
        let (data, takes_over) = (data.to_string(), replaces.is_some());
        let seating =
            wire::Seating { seat: seat.0.into(), player, data, takes_over, account: String::new() };
        tick::admit(&self.arena, &self.rules, &seating)?;
        tick::seat(&mut self.arena, &mut self.rules, &seating);
        self.arena.player_mut(seat).loadout = Some(Vec::new());
        self.commands.resize(self.arena.seats().len(), 0);
        self.commands[seat.index()] = 0;
        Ok(seat)
    }

    /// Queues a command for the next tick, from a client that sees the present.
    pub fn command(&mut self, seat: SeatId, data: &[u8]) {
        self.late_command(seat, data, Duration::ZERO);
    }

    /// Queues a command that was made `lag` before the next tick, by a client that saw the arena as
    /// it was then.
    pub fn late_command(&mut self, seat: SeatId, data: &[u8], lag: Duration) {
        let lag = self.arena.clock.subticks(lag.min(DEFAULT_REWIND).as_millis() as u32);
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

    /// Runs one tick. It panics at the error of a [`set`](Arena::set), which a server only logs.
    pub fn tick(&mut self) {
        tick::run(&mut self.arena, &mut self.rules, &std::mem::take(&mut self.next));
        if let Some(error) = self.arena.error.take() {
            panic!("{error}");
        }
    }

    /// Runs the last tick of a room that is being aborted for `reason`.
    pub fn end(&mut self, reason: EndReason) {
        self.next.ending = reason.into();
        self.tick();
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
        let game = |(_, body)| match body {
            arena_event::Body::Game(event) => Some((event.kind, event.data.into())),
            _ => None,
        };
        told.filter_map(game).collect()
    }

    /// Takes the lines that the rules have logged.
    pub fn log(&mut self) -> Vec<String> {
        self.arena.logbook.take()
    }

    /// What the rules finished the match with.
    pub fn result(&self) -> Option<&[u8]> {
        self.arena.outcome.result.as_deref()
    }

    /// The data that the backend would get with the result, or null.
    pub fn result_data(&self) -> Value {
        read_data(&self.arena.outcome.data)
    }
}

impl<R: ArenaRules> Tried for Trial<R> {
    fn exchange(&mut self) -> &mut Exchange {
        &mut self.arena.exchange
    }

    fn stored_keys(&mut self) -> &mut BTreeSet<String> {
        &mut self.stored_keys
    }

    fn deliver(&mut self, input: &wire::BackendInput) -> Option<CallReply> {
        tick::deliver(&mut self.arena, &mut self.rules, input)
    }
}
