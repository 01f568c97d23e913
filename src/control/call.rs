//! What one host can be asked to do, whether by its own API or by another host of its cluster.
//!
//! Hosts of different releases read each other's calls as JSON, so a name here never changes its
//! meaning.

use serde::{Deserialize, Serialize};
use tickshard_proto::{RoomId, ZoneId};

use crate::store::cluster::moves::Move;
use crate::world::HostId;
use crate::world::command::{Command, CommandError, Reply, RoomError};

#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    Command(Command),
    /// A command that the host is to carry out only if it has this zone.
    CommandInZone(ZoneId, Command),
    /// Has the host read its config again.
    Reload,
    /// Asks for one numbered part of a replay that is in the host's data folder.
    ReplayPart(RoomId, u64),
    /// Has the host rebuild these rooms from what has been shipped, while they still play.
    PrepareRooms(Move, Vec<RoomId>),
    /// Has it rebuild the rest, now that they are frozen, and claim and run them.
    AdoptRooms(Move, Vec<RoomId>),
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    Reply(Reply),
    /// The keys whose changes take a restart.
    Reloaded(Vec<String>),
    /// The size of the whole replay, and the part in base64. `None` if the host has no such replay.
    ReplayPart(Option<(u64, String)>),
    /// The rooms that the host cannot take, each with the reason.
    Refused(Vec<(RoomId, String)>),
}

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub enum CallError {
    #[error(transparent)]
    Command(#[from] CommandError),
    /// The call may have been carried out, or may yet be.
    #[error("{0} has not answered in 20 s, and may yet do what was asked")]
    TimedOut(String),
    #[error("host {0} has left the cluster without answering, and may have done what was asked")]
    HostGone(HostId),
    #[error("the server is too busy, or is stopping")]
    Overloaded,
    #[error("{0}")]
    Store(String),
    /// The config has a mistake.
    #[error("{0}")]
    Config(String),
    #[error("host {0} does not answer, and has not carried out the call")]
    HostSilent(HostId),
    #[error("the call has reached a host of another release, which does not know it")]
    Unsupported,
    /// One of several hosts that were asked has failed.
    #[error("on host {0}: {1}")]
    OnHost(HostId, Box<CallError>),
}

impl CallError {
    pub fn cut_off() -> Self {
        Self::Store("this host cannot reach the database".into())
    }

    pub fn is_in_doubt(&self) -> bool {
        matches!(
            self,
            Self::TimedOut(_)
                | Self::HostGone(_)
                | Self::Command(CommandError::Room(RoomError::InDoubt(_)))
        )
    }
}

impl Response {
    /// The reply to a command, as the type that the command promises.
    pub fn into_reply<T: TryFrom<Reply>>(self) -> Result<T, CallError> {
        let reply = if let Self::Reply(reply) = self { reply.try_into().ok() } else { None };
        reply.ok_or(CallError::Unsupported)
    }
}

#[cfg(test)]
mod tests {
    use tickshard_proto::profile::Attribute;

    use super::*;
    use crate::world::command::RightsChange;

    /// Hosts of the next release have to read this text, and have to write the same.
    #[test]
    fn a_command_keeps_its_large_ids_and_its_attributes_types_as_json() {
        let text = concat!(
            r#"{"Command":{"ChangeRights":[{"zone":1,"player":18446744073709551615},"#,
            r#"[{"Attribute":["speed",2.0]},{"Attribute":["level",2]},{"Guild":null}]]}}"#,
        );
        let request: Request = serde_json::from_str(text).unwrap();
        assert_eq!(serde_json::to_string(&request).unwrap(), text);
        let Request::Command(Command::ChangeRights(_, changes)) = request else { panic!() };
        assert!(matches!(
            changes[..],
            [
                RightsChange::Attribute(_, Some(Attribute::Number(_))),
                RightsChange::Attribute(_, Some(Attribute::Integer(2))),
                RightsChange::Guild(None)
            ]
        ));
    }
}
