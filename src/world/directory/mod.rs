//! Who is where: the sessions, the instances that they have places in, and the teams.
//!
//! Each of the three keeps its own state. [`Directory`] makes the changes that touch two of them,
//! so that they always agree.

mod audit;
mod instances;
mod sessions;
mod teams;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use prost::Message;
use tickshard_proto::limits::PROFILE_BYTES;
use tickshard_proto::wire::Reason;
use tickshard_proto::{SceneId, TeamId};

pub use audit::audit;
pub use instances::{Instances, OpenInstance, REENTRY, Selector, Vacancy};
pub use sessions::{LobbyState, Place, Reservation, Searches, Session, Sessions, Transfer};
pub use teams::Teams;

use super::admission::{Applicant, Rights};
use super::command::{CommandError, Field, RightsChange, Team};
use super::context::Context;
use super::journal::{SavedPosition, Waiter, Write};
use crate::config::{EventKind, SceneKind, Tables};
use crate::messages::{Identity, PlayerOrder, congested};
use crate::scene::Pose;

/// Something that has happened to a player, and that bears on its entry or its team.
#[derive(Clone, Copy)]
pub enum SessionChange {
    /// A player that `has_moved` was sent here by another host of the cluster.
    LoggedIn {
        has_moved: bool,
    },
    /// Another process has resumed the session, and counts its requests afresh.
    NewClient,
    /// A player `is_coming_back` if it has logged in again, or goes to another host.
    LoggedOut {
        is_coming_back: bool,
    },
    LeftTeam,
}

pub struct Directory {
    pub sessions: Sessions,
    pub instances: Instances,
    pub teams: Teams,
    /// The lobby takes these before the world goes on to its next input.
    pub changes: VecDeque<(Identity, SessionChange)>,
    /// The players whose rights or teams have changed, and who may have to leave their scenes.
    to_review: BTreeSet<Identity>,
}

impl Directory {
    pub fn new(tables: Arc<Tables>) -> Self {
        let (sessions, teams, changes, to_review) = Default::default();
        Self { sessions, instances: Instances::new(tables), teams, changes, to_review }
    }

    /// The instance that a player is in or, during a transfer, is leaving.
    pub fn instance_of(&self, identity: Identity) -> &OpenInstance {
        &self.instances[self.sessions[identity].place.instance]
    }

    /// The scene whose map a player is on. In a phase, that is the scene that it came from.
    pub fn map_of(&self, identity: Identity) -> SceneId {
        let here = self.instance_of(identity);
        match self.sessions[identity].last_main {
            Some(came_from) if here.settings.kind == SceneKind::Phase => came_from.scene,
            _ => here.instance.scene,
        }
    }

    pub fn applicant<'a>(&self, identity: Identity, rights: &'a Rights) -> Applicant<'a> {
        Applicant { identity, rights, team: self.teams.id_of(identity) }
    }

    /// A player's last position in a main scene, given that it stands at `pose` in its instance.
    pub fn last_main(&self, cx: &Context, identity: Identity, pose: Pose) -> Option<SavedPosition> {
        let (here, before) = (self.instance_of(identity), self.sessions[identity].last_main);
        let (scene, line, at) = (here.instance.scene, here.instance.line, cx.since_1970);
        match here.settings.kind {
            SceneKind::Main => Some(SavedPosition { scene, line, pose, at }),
            SceneKind::Phase => before.map(|before| SavedPosition { pose, at, ..before }),
            SceneKind::Guild | SceneKind::Instance | SceneKind::Lobby => before,
        }
    }

    pub fn save_position(&self, cx: &mut Context, identity: Identity, pose: Pose) {
        if let Some(position) = self.last_main(cx, identity, pose) {
            cx.store(Write::Position(identity, position));
        }
    }

    /// Ends a player's transfer, and frees the place that was held for it. Returns how far it was.
    pub fn cancel_transfer(&mut self, cx: &Context, identity: Identity) -> Transfer {
        let session = &mut self.sessions[identity];
        let (here, there) = (session.place.instance, session.destination().instance);
        if there != here {
            self.instances.free(cx.now, there, identity.player);
        }
        std::mem::take(&mut session.transfer)
    }

    /// Ends the session of a player who has left its scene at `pose`, and frees all that it had.
    pub fn end_session(&mut self, cx: &mut Context, identity: Identity, pose: Pose) -> Session {
        self.sessions[identity].last_main = self.last_main(cx, identity, pose);
        self.save_position(cx, identity, pose);
        let instance = self.instance_of(identity).instance;
        cx.store(Write::Event(EventKind::PlayerLogout, identity, instance));
        self.cancel_transfer(cx, identity);
        self.instances.free(cx.now, instance.id, identity.player);
        let session = self.sessions.remove(identity);
        session.phases.iter().for_each(|&phase| self.instances.disown_phase(cx.now, phase));
        session
    }

    pub fn lobby_state(&self, identity: Identity) -> LobbyState {
        // On a server with no scenes, the player had no choice.
        let no_scene = self.instance_of(identity).instance.scene == SceneId::NONE
            && self.instances.tables.first() != SceneId::NONE;
        LobbyState { no_scene, searches: self.sessions[identity].searches }
    }

    pub fn change_rights(
        &mut self,
        cx: &mut Context,
        identity: Identity,
        changes: Vec<RightsChange>,
    ) -> Result<(), CommandError> {
        self.sessions.check_reachable(&cx.shards, identity)?;
        let (mut rights, mut cause) = (self.sessions[identity].rights.clone(), Field::Name);
        for change in changes {
            match change {
                RightsChange::Name(name) => rights.signed.name = name,
                RightsChange::Attribute(key, value) => {
                    cause = Field::Attrs;
                    rights.set_attribute(key, value);
                }
                RightsChange::Private(key, value) => rights.set_private(key, value),
                RightsChange::Guild(guild) => rights.guild = guild,
                RightsChange::GuestOf(guilds) => rights.guest_of = guilds,
            }
        }
        if rights.signed.encoded_len() > PROFILE_BYTES {
            let detail = format!("the profile would be over {PROFILE_BYTES} bytes");
            return Err(CommandError::refused(Reason::TooLarge, cause, detail));
        }
        rights.check_private().map_err(|refusal| CommandError::Refused(refusal, Field::Private))?;
        let (shown, private) = (rights.signed.clone().into(), rights.private.clone().into());
        self.sessions[identity].rights = rights;
        self.to_review.insert(identity);
        self.sessions.send(&mut cx.shards, identity, PlayerOrder::Sign { shown, private });
        Ok(())
    }

    /// Creates or replaces a team, and stores it.
    pub fn set_team(
        &mut self,
        cx: &mut Context,
        id: TeamId,
        team: Team,
    ) -> Result<(), CommandError> {
        self.teams.check(id, &team)?;
        if cx.journal.is_overfull() {
            return Err(congested().into());
        }
        cx.store_for(Write::Team(id, Box::new(team.clone())), Waiter::Team(id));
        self.load_team(cx, id, team);
        Ok(())
    }

    /// Dissolves a team, and stores that.
    pub fn dissolve_team(&mut self, cx: &mut Context, id: TeamId) -> Result<(), CommandError> {
        let team = self.unload_team(cx, id).ok_or(CommandError::Missing("team".into(), id.0))?;
        cx.store(Write::Disband(id, team.zone));
        Ok(())
    }

    /// Takes a team that the store has, and tells its members' shards.
    pub fn load_team(&mut self, cx: &mut Context, id: TeamId, team: Team) {
        let before = self.teams.remove(id);
        let former = before.iter().flat_map(Team::identities);
        for gone in former.filter(|&former| !team.identities().any(|member| member == former)) {
            self.leave_team(cx, gone);
        }
        for member in team.identities() {
            self.sessions.send(&mut cx.shards, member, PlayerOrder::Team(Some(team.notice(id))));
        }
        self.teams.insert(id, team);
    }

    /// Forgets a team without changing the store, and tells its members' shards.
    pub fn unload_team(&mut self, cx: &mut Context, id: TeamId) -> Option<Team> {
        let team = self.teams.remove(id)?;
        team.identities().for_each(|member| self.leave_team(cx, member));
        Some(team)
    }

    fn leave_team(&mut self, cx: &mut Context, member: Identity) {
        self.to_review.insert(member);
        self.changes.push_back((member, SessionChange::LeftTeam));
        self.sessions.send(&mut cx.shards, member, PlayerOrder::Team(None));
    }

    /// The next player who is logged in, and whose rights or team have changed.
    pub fn poll_review(&mut self) -> Option<Identity> {
        let mut changed = std::iter::from_fn(|| self.to_review.pop_first());
        changed.find(|&identity| self.sessions.contains(identity))
    }
}
