//! What a player tells its room.

use tickshard_proto::limits::{FACTS, INPUT_BYTES, PAYLOAD_BYTES};
use tickshard_proto::wire::{self, input, seat_record};

use super::source::Source;
use super::{Actor, InputId, LockstepClient, Part};
use crate::{Error, at_most};

/// These are for players. A spectator or a replay gets [`Error::OutOfTurn`] from those that would
/// change the game, and the others do nothing for it.
impl LockstepClient {
    /// Shows the others how far this client has loaded.
    pub fn set_loaded(&mut self, percent: u8) {
        if let Source::Link(link) = &mut self.source {
            link.status.loaded_percent = percent.min(100).into();
        }
    }

    /// Says that this seat can start, with its loadout of up to 4 KiB. Only a seat's first counts.
    pub fn ready(&mut self, loadout: &[u8]) -> Result<(), Error> {
        at_most("a loadout's size in bytes", loadout.len(), PAYLOAD_BYTES)?;
        self.append(seat_record::Body::Ready(loadout.to_vec().into()))
    }

    /// Sends an input of up to 512 bytes for this seat's character. It lands in exactly one frame,
    /// after those sent before it, or else [`Event::InputSkipped`](super::Event::InputSkipped) says why not.
    pub fn send_input(&mut self, kind: u32, data: &[u8]) -> Result<InputId, Error> {
        self.input(None, kind, data, false)
    }

    /// Like [`send_input`](Self::send_input), for what only the newest of matters, such as a
    /// joystick's direction: a newer one of its kind and actor that is queued with it supersedes it.
    pub fn send_replaceable_input(&mut self, kind: u32, data: &[u8]) -> Result<InputId, Error> {
        self.input(None, kind, data, true)
    }

    /// [`send_input`](Self::send_input) for any actor that this client [`hosts`](Self::hosts).
    pub fn send_input_as(
        &mut self,
        actor: Actor,
        kind: u32,
        data: &[u8],
    ) -> Result<InputId, Error> {
        self.input(Some(actor), kind, data, false)
    }

    /// [`send_replaceable_input`](Self::send_replaceable_input) for any actor that this client
    /// [`hosts`](Self::hosts).
    pub fn send_replaceable_input_as(
        &mut self,
        actor: Actor,
        kind: u32,
        data: &[u8],
    ) -> Result<InputId, Error> {
        self.input(Some(actor), kind, data, true)
    }

    /// Gives the checksum of the game's state after the frame that was taken last. It is compared
    /// with the other clients' if that frame is [`checked`](super::Frame::checked).
    pub fn report_checksum(&mut self, checksum: u64) {
        let checked = self.playback.taken().is_multiple_of(self.playback.roster.check_every);
        if let Some(check) = self.check().filter(|_| checked) {
            check.checksum = Some(checksum);
        }
    }

    /// Reports something that every client must see happen in the frame that was taken last, such
    /// as the death (`kind`) of a monster (`value`). There can be 128 between two checked frames.
    pub fn report_fact(&mut self, kind: u32, value: u64) -> Result<(), Error> {
        let frame = self.playback.taken();
        let Some(check) = self.check() else { return Ok(()) };
        at_most("the number of facts between two checks", check.facts.len() + 1, FACTS)?;
        check.facts.push(wire::Fact { frame, kind, value });
        Ok(())
    }

    /// Reports how the game ended, in up to 4 KiB that are equal for all who agree. Only a seat's
    /// first report counts. Keep running frames: the verdict comes in the last.
    pub fn report_end(&mut self, result: &[u8]) -> Result<(), Error> {
        at_most("a result's size in bytes", result.len(), PAYLOAD_BYTES)?;
        self.require_start()?;
        self.send_check();
        self.player()?.check = None;
        self.append(seat_record::Body::Report(result.to_vec().into()))
    }

    /// Gives the seat up for good, which also withdraws a report of the end from the last 10 s.
    /// Keep polling until the room answers with [`EndReason::Left`](super::EndReason::Left).
    pub fn leave(&mut self) -> Result<(), Error> {
        self.append(seat_record::Body::Leave(wire::LeaveRoom {}))
    }

    /// Sends what was gathered up to the last frame taken, and starts afresh.
    pub(super) fn send_check(&mut self) {
        let frame = self.playback.taken();
        let Some(check) = self.check().map(std::mem::take) else { return };
        // The room has long judged a frame that is far behind, and can do without one in a backlog.
        if !self.is_catching_up() {
            self.append(seat_record::Body::Check(wire::Check { frame, ..check })).ok();
        }
    }

    fn check(&mut self) -> Option<&mut wire::Check> {
        self.part.as_mut()?.check.as_mut().filter(|_| self.playback.taken() > 0)
    }

    fn input(
        &mut self,
        actor: Option<Actor>,
        kind: u32,
        data: &[u8],
        replaceable: bool,
    ) -> Result<InputId, Error> {
        at_most("an input's size in bytes", data.len(), INPUT_BYTES)?;
        self.require_start()?;
        let actor = actor.map(|actor| match actor {
            Actor::Seat(seat) => input::Actor::Seat(seat.0.into()),
            Actor::Monster(monster) => input::Actor::Monster(monster.0),
        });
        let input = wire::Input { kind, data: data.to_vec().into(), replaceable, actor };
        self.append(seat_record::Body::Input(input))?;
        let sent = &mut self.player()?.sent_inputs;
        *sent += 1;
        Ok(InputId(*sent - 1))
    }

    fn player(&mut self) -> Result<&mut Part, Error> {
        self.part.as_mut().ok_or(Error::OutOfTurn("a spectator or a replay has no seat"))
    }

    fn require_start(&self) -> Result<(), Error> {
        let started = (self.playback.taken() > 0).then_some(());
        started.ok_or(Error::OutOfTurn("frame 1 has not been taken yet"))
    }

    fn append(&mut self, body: seat_record::Body) -> Result<(), Error> {
        self.player()?;
        match &mut self.source {
            Source::Link(link) => link.append(body),
            // The game cannot know yet, and will be told what became of its inputs.
            _ if !self.told_end => Ok(()),
            _ => Err(Error::OutOfTurn("the room has ended")),
        }
    }
}
