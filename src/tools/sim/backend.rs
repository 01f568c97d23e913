//! Stands in for a studio's backend. It sends the world the same commands as the API does.

use std::time::Duration;

use tickshard_proto::wire::Refusal;
use tickshard_proto::{InstanceId, RoomId, TeamId};

use crate::messages::{CallId, Identity};
use crate::world::World;
use crate::world::command::{
    Authority, Choice, Command, CommandError, HeldPlaces, Reply, RightsChange, RoomError, Team,
};

/// No command waits for the store here: one whose reply comes later counts as taken.
pub struct Backend<'a> {
    pub(super) world: &'a mut World,
    pub(super) call: CallId,
}

impl Backend<'_> {
    /// Returns the reply if the world has one at once.
    pub fn send(&mut self, command: Command) -> Option<Result<Reply, CommandError>> {
        self.world.handle_command(self.call, command);
        self.poll()
    }

    /// The reply to the command that was sent, once there is one. It drops the replies to all others.
    pub(super) fn poll(&mut self) -> Option<Result<Reply, CommandError>> {
        let mut replies = std::iter::from_fn(|| self.world.poll_reply());
        replies.find(|(call, _)| *call == self.call).map(|(_, reply)| reply)
    }

    pub fn transfer(
        mut self,
        player: Identity,
        to: Option<Choice>,
        with_team: bool,
        authority: Authority,
    ) -> Result<HeldPlaces, Refusal> {
        Ok(self.ask(Command::Transfer { player, to, with_team, authority })?)
    }

    pub fn tell(self, player: Identity, kind: u32, data: Vec<u8>) -> Result<(), Refusal> {
        self.order(Command::Tell { player, kind, data })
    }

    pub fn change_rights(
        self,
        player: Identity,
        changes: impl Into<Vec<RightsChange>>,
    ) -> Result<(), Refusal> {
        self.order(Command::ChangeRights(player, changes.into()))
    }

    pub fn kick(mut self, player: Identity, detail: &str, bar: Option<Duration>) {
        self.send(Command::Kick { player, detail: detail.into(), bar });
    }

    pub fn lift_bar(mut self, player: Identity) {
        self.send(Command::LiftBar(player));
    }

    pub fn set_team(self, id: TeamId, team: Team) -> Result<(), Refusal> {
        self.order(Command::SetTeam(id, team))
    }

    pub fn dissolve_team(self, id: TeamId) -> Result<(), Refusal> {
        self.order(Command::DissolveTeam(id))
    }

    pub fn close_instance(self, id: InstanceId) -> Result<(), Refusal> {
        self.order(Command::CloseInstance(id))
    }

    pub fn cancel_room(mut self, id: RoomId, why: &str) {
        self.send(Command::CancelRoom(id, why.into()));
    }

    pub fn drain(self, within: Duration, redirect: Option<String>) -> Result<(), Refusal> {
        self.order(Command::Drain { within: Some(within), redirect })
    }

    fn order(mut self, command: Command) -> Result<(), Refusal> {
        Ok(self.send(command).transpose().map(drop)?)
    }

    /// For a command that is answered at once.
    fn ask<T: TryFrom<Reply>>(&mut self, command: Command) -> Result<T, CommandError> {
        self.send(command).expect("the command is answered at once").map(expect_reply)
    }
}

pub(super) fn expect_reply<T: TryFrom<Reply>>(reply: Reply) -> T {
    reply.try_into().ok().expect("a command gets the reply that it promises")
}

pub(super) fn room_error(error: CommandError) -> RoomError {
    let CommandError::Room(error) = error else { panic!("this is no room's error: {error}") };
    error
}
