//! What a scene tells a game.

use tickshard_client::Walls;
use tickshard_client::scene::{self as client, Event};

use super::lobby::{Entry, GrantedRequest, Invitation, RefusedRequest, RoomPage};
use super::payloads::*;
use super::profile::Profile;
use super::types::{SceneMotion, id_of};
use crate::lent::Loan;
use crate::values::{micros, optional};
use crate::walls::MapWalls;

/// Something that happened on a stream, in the order that the server sent it.
#[repr(C, u32)]
pub enum SceneEvent {
    /// A login, a resume or a transfer has put the player into an instance. Forget all who were in view.
    Placed(Placement) = 1,
    /// The player was moved within its instance. Its view goes on.
    Jumped(Jump) = 2,
    /// Everyone in view has appeared, after the latest placement or jump.
    Arrived = 3,
    /// The transfer that was asked for goes ahead after a while, unless the player moves.
    Casting(Cast) = 4,
    /// The transfer that was asked for will not happen, and the player stays where it is.
    TransferRefused(Refusal) = 5,
    /// The player has a seat in a room. It comes again at each login and resume while the room lasts.
    Seated(SeatNotice) = 6,
    /// The stream is lost, and the library is trying to resume. The player is then placed, or closed.
    Dropped(Refusal) = 7,
    /// The library is moving the player to another server, which has or takes over its zone. It is then placed, or closed.
    Redirected(Redirect) = 8,
    /// Someone came into view.
    Appeared(Appearance) = 9,
    /// Someone in view moved or stopped.
    Moved(Move) = 10,
    /// Someone is no longer in view.
    Left(Departure) = 11,
    /// Someone in view changed its profile.
    ProfileChanged(ProfileChange) = 12,
    /// A game-defined message has come.
    Message(SceneMessage) = 13,
    /// A report was refused.
    Corrected(Correction) = 14,
    /// A login, profile or message was refused. The stream stays open, so a login can be tried again.
    Refused(Refusal) = 15,
    /// The last event.
    Closed(Refusal) = 16,
    /// A message of this client's was never confirmed: its player left first, or this login has ended or is
    /// being redirected. It may have arrived all the same, if only the confirmation was lost.
    Undelivered(SentMessage) = 17,
    /// The player has joined or left a team, or its team has another leader, other members or a new code. After a
    /// login it comes only if the player is in a team.
    TeamChanged(Team) = 18,
    /// The walls of the scene are there, or a door in them has been shut or opened. It comes only if they are wanted.
    WallsChanged(MapWalls) = 19,
    /// A request about a match or a team has been carried out.
    RequestGranted(GrantedRequest) = 20,
    /// A request has not been carried out. Only if the reason is that the server is overloaded, or that the login
    /// has ended, may it have taken effect all the same.
    RequestRefused(RefusedRequest) = 21,
    /// The answer to a request for a list of rooms.
    RoomsListed(RoomPage) = 22,
    /// The player's entry has changed, or has waited for another 5 s.
    EntryChanged(Entry) = 23,
    /// A player asks this one into its team. To accept, join the team with the code.
    Invited(Invitation) = 24,
}

impl SceneEvent {
    /// `None` for one that the ABI does not have.
    pub(super) fn lend(loan: &Loan, event: Event, walls: Option<&Walls>) -> Option<Self> {
        let refusal = |reason: client::Reason, detail: String| Refusal {
            reason: reason as u32,
            detail: loan.text(&detail),
        };
        Some(match event {
            Event::Placed {
                zone,
                player,
                scene,
                map,
                line,
                instance,
                load,
                resumed,
                position,
                facing,
                interest,
                ..
            } => {
                let (has_resumed, resumed) = optional(resumed.map(|reason| reason as u32));
                Self::Placed(Placement {
                    player: player.0,
                    zone: zone.0,
                    scene: scene.0,
                    map: map.0,
                    line,
                    instance: instance.0,
                    load: load.into(),
                    has_resumed,
                    resumed,
                    position: position.into(),
                    facing,
                    interest: interest.into(),
                })
            }
            Event::Jumped { position, facing, .. } => {
                Self::Jumped(Jump { position: position.into(), facing })
            }
            Event::Arrived => Self::Arrived,
            Event::Walls => Self::WallsChanged(MapWalls::lend(loan, walls?)),
            Event::Casting { duration, .. } => {
                Self::Casting(Cast { duration_us: micros(duration) })
            }
            Event::TransferRefused { reason, detail, .. } => {
                Self::TransferRefused(refusal(reason, detail))
            }
            Event::Seated { room, token, .. } => {
                Self::Seated(SeatNotice { room: room.0, token: loan.text(&token) })
            }
            Event::TeamChanged { team, .. } => Self::TeamChanged(Team::lend(loan, team.as_ref())),
            Event::RequestGranted { request, .. } => {
                Self::RequestGranted(GrantedRequest { request: request.0 })
            }
            Event::RequestRefused { request, reason, detail, .. } => {
                let Refusal { reason, detail } = refusal(reason, detail);
                Self::RequestRefused(RefusedRequest { request: request.0, reason, detail })
            }
            Event::Rooms { request, rooms, next, .. } => {
                Self::RoomsListed(RoomPage::lend(loan, request, &rooms, next))
            }
            Event::EntryChanged { entry, .. } => Self::EntryChanged(Entry::lend(loan, entry)),
            Event::Invited { sender, name, code, .. } => Self::Invited(Invitation {
                sender: sender.0,
                name: loan.text(&name),
                code: loan.text(&code),
            }),
            Event::Dropped { reason, detail, .. } => Self::Dropped(refusal(reason, detail)),
            Event::Redirected { address, .. } => {
                Self::Redirected(Redirect { address: loan.text(&address) })
            }
            Event::Appeared { who, profile, motion, entered, tick, .. } => {
                Self::Appeared(Appearance {
                    who: who.into(),
                    profile: Profile::lend(loan, &profile),
                    motion: SceneMotion::lend(loan, &motion),
                    entered: entered.into(),
                    tick,
                })
            }
            Event::Moved { who, motion, tick, .. } => Self::Moved(Move {
                who: who.into(),
                motion: SceneMotion::lend(loan, &motion),
                tick,
            }),
            Event::Left { who, exited, .. } => {
                Self::Left(Departure { who: who.into(), exited: exited.into() })
            }
            Event::ProfileChanged { who, profile, .. } => Self::ProfileChanged(ProfileChange {
                who: who.into(),
                profile: Profile::lend(loan, &profile),
            }),
            Event::Message { sender, kind, data, .. } => {
                let (has_sender, sender) = optional(sender.map(|sender| sender.0));
                Self::Message(SceneMessage { has_sender, sender, kind, data: loan.bytes(&data) })
            }
            Event::Undelivered { audience, kind, data, .. } => {
                let (has_to, to) = optional(match audience {
                    client::Audience::Player(player) => Some(client::Who::Player(player).into()),
                    client::Audience::Npc(npc) => Some(client::Who::Npc(npc).into()),
                    _ => None,
                });
                let to_scene = (audience == client::Audience::Scene).into();
                Self::Undelivered(SentMessage {
                    has_to,
                    to,
                    to_scene,
                    kind,
                    data: loan.bytes(&data),
                })
            }
            Event::Corrected { reason, position, facing, .. } => Self::Corrected(Correction {
                reason: reason as u32,
                position: position.into(),
                facing,
            }),
            Event::Refused { reason, detail, .. } => Self::Refused(refusal(reason, detail)),
            Event::Closed { reason, detail, .. } => Self::Closed(refusal(reason, detail)),
            _ => return None,
        })
    }
}

impl Team {
    pub(super) fn lend(loan: &Loan, team: Option<&client::Team>) -> Self {
        let (id, leader) = team.map_or((0, 0), |team| (team.id.0, team.leader.0));
        let members = team.into_iter().flat_map(|team| &team.members);
        let (members, members_count) = loan.array(members.map(|member| member.0));
        let code = loan.text(team.and_then(|team| team.code.as_deref()).unwrap_or_default());
        Self { id, leader, members, members_count, code }
    }
}

impl From<client::Who> for Who {
    fn from(who: client::Who) -> Self {
        match who {
            client::Who::Player(player) => Self { id: player.0, is_npc: 0 },
            client::Who::Npc(npc) => Self { id: id_of(npc), is_npc: 1 },
        }
    }
}

impl From<client::Interest> for Interest {
    fn from(interest: client::Interest) -> Self {
        let of =
            |kind, view_cap: usize| Self { kind, view_cap: view_cap as u32, ..Self::default() };
        match interest {
            client::Interest::Grid { cell_size, reach, view_cap, .. } => {
                Self { cell_size, reach, ..of(InterestKind::Grid, view_cap) }
            }
            client::Interest::Radius { radius, view_cap, .. } => {
                Self { radius, ..of(InterestKind::Radius, view_cap) }
            }
            _ => Self::default(),
        }
    }
}
