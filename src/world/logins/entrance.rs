//! Where a login goes, and taking its place there. A login gets nowhere that a transfer from the player's last scene would not.

use tickshard_proto::SceneId;
use tickshard_proto::wire::{self, Refusal, transfer::Destination};

use super::pending::PendingLogin;
use super::recent::{LastSeen, Reentry};
use super::resume_token;
use crate::config::EventKind;
use crate::messages::{ClientState, Handoff, ToShard};
use crate::scene::{Character, Pose, TargetPose};
use crate::world::admission::{Applicant, Grant, Requirement};
use crate::world::command::{Authority, Choice};
use crate::world::context::Context;
use crate::world::directory::{Directory, Place, Selector, Session, SessionChange, Vacancy};
use crate::world::journal::{HostId, SavedPosition, Write};
use crate::world::targets::{Arrival, Origin, Target};

pub struct Entrance {
    pub vacancy: Vacancy,
    grant: Grant,
    arrival: Arrival,
    /// The transfer to the scene that the login named, if the player has to pass through this one.
    pub onward: Option<wire::Transfer>,
}

impl Entrance {
    /// Takes the place, starts the player's session, and hands the login to the place's shard.
    /// Returns where the player stands. A login that finds that shard congested is refused.
    pub fn enter(
        self,
        cx: &mut Context,
        directory: &mut Directory,
        login: PendingLogin,
        host: HostId,
        last_main: Option<SavedPosition>,
    ) -> Option<Pose> {
        let (identity, scene, shard) = (login.identity(), self.vacancy.scene, self.vacancy.shard);
        let (settings, players) = (self.vacancy.settings.clone(), &[identity.player]);
        let instance = match directory.instances.hold(
            &mut cx.shards,
            identity.zone,
            self.vacancy,
            players,
            false,
        ) {
            Ok(instance) => instance,
            Err(refusal) => {
                login.stream.refuse(&mut cx.shards, refusal);
                return None;
            }
        };
        let pose = self
            .arrival
            .landing(&settings, &mut cx.entropy)
            .pose(Pose::default(), &settings.ground);
        let (resume_token, team) = (
            resume_token::new(identity, host, cx.entropy.bytes()),
            directory.teams.id_of(identity),
        );
        let handoff = Handoff {
            identity,
            character: Character::new(identity.player, login.profile, team),
            client: ClientState {
                resume_token: resume_token.clone(),
                map: scene,
                team: directory.teams.notice_for(identity),
                ..Default::default()
            },
            pose,
            detached: Some(*login.stream.detached),
            is_passing: self.onward.is_some(),
        };
        cx.shards.count_login(shard);
        cx.shards.send(shard, ToShard::Admit(instance, Box::new(handoff)));

        let has_moved = login.voucher.left != HostId::default();
        let (place, rights) = (Place { instance, grant: self.grant }, login.voucher.rights);
        let session = Session::new(place, shard, rights, resume_token, last_main);
        let searches = login.voucher.lobby.searches;
        directory.sessions.insert(identity, Session { searches, ..session });
        directory.changes.push_back((identity, SessionChange::LoggedIn { has_moved }));
        let entered = (scene != SceneId::NONE).then_some(EventKind::PlayerEntered);
        for kind in [EventKind::PlayerLogin].into_iter().chain(entered) {
            cx.store(Write::Event(kind, identity, directory.instances[instance].instance));
        }
        Some(pose)
    }
}

/// Leads back into the instance that the player dropped out of, else to its last main scene, else
/// to the first scene. A login that names another scene goes on from there as a transfer, unless
/// nothing could hold that transfer up.
pub fn find(
    cx: &Context,
    directory: &Directory,
    login: &PendingLogin,
    seen: LastSeen,
) -> Result<Entrance, Refusal> {
    let applicant = directory.applicant(login.identity(), &login.voucher.rights);
    let tables = &directory.instances.tables;
    let last_main = seen.last_main.filter(|last| applicant.may_return(tables, last.scene));
    let search = Search { cx, directory, applicant, last_main };
    let home = last_main.map_or(tables.first(), |last| last.scene);
    if login.scene.unwrap_or(home) == SceneId::NONE {
        return search.enter_no_scene();
    }
    let reentry = seen.reentry.and_then(|reentry| search.reenter(reentry));
    let Some(scene) = login.scene else {
        return reentry.map_or_else(|| search.enter(home, login.line), Ok);
    };

    let direct = search.enter(scene, login.line)?;
    let source = match &reentry {
        Some(reentry) => &reentry.vacancy.settings,
        // A first scene that the player may not enter has no say in where the player goes.
        None if scene == home || !applicant.may_return(tables, home) => return Ok(direct),
        None => directory.instances.settings(login.identity().zone, home)?,
    };
    // A cast keeps a player from fleeing, and a player who was nowhere has nothing to flee from.
    let needs_cast = last_main.is_some() && !direct.vacancy.settings.cast_time.is_zero();
    if source.rules.is_none() && !needs_cast {
        return Ok(direct);
    }
    let source = reentry.map_or_else(|| search.enter(home, 0), Ok)?;
    let choice = wire::SceneChoice { scene: scene.0, line: login.line, guild: None };
    let onward = wire::Transfer { destination: Some(Destination::Scene(choice)), team: false };
    Ok(Entrance { onward: Some(onward), ..source })
}

struct Search<'a> {
    cx: &'a Context,
    directory: &'a Directory,
    applicant: Applicant<'a>,
    /// `None` also if the player may not return there.
    last_main: Option<SavedPosition>,
}

impl Search<'_> {
    fn reenter(&self, Reentry { place, pose, until }: Reentry) -> Option<Entrance> {
        let open = self.directory.instances.get(place.instance).ok()?;
        let selector = Selector::Labelled(open.label.clone());
        let target = Target::exact(open.instance.scene, selector, TargetPose::at(pose));
        let may_try = self.cx.now < until && !open.is_closing();
        may_try.then(|| self.check(target, Requirement::AsBefore(place.grant)).ok())?
    }

    /// Leads into a scene, and to where the player stood if that is its last main scene.
    fn enter(&self, scene: SceneId, line: u32) -> Result<Entrance, Refusal> {
        let Self { directory, applicant, .. } = *self;
        let choice = &Choice { scene, line, ..Choice::default() };
        let mut target =
            Target::chosen(directory, applicant, Origin::Outside, choice, Authority::Client)?;
        let last = self.last_main.filter(|last| last.scene == scene);
        if let Some(last) = last {
            target.arrival = Arrival::Exact(TargetPose::at(last.pose));
        }
        self.check(
            target,
            Requirement::Entry { is_clients_choice: true, has_conditions: last.is_none() },
        )
    }

    fn enter_no_scene(&self) -> Result<Entrance, Refusal> {
        let any_line = Selector::AnyLine(Vec::new());
        let target = Target::exact(SceneId::NONE, any_line, TargetPose::at(Pose::default()));
        self.check(target, Requirement::Entry { is_clients_choice: true, has_conditions: false })
    }

    fn check(&self, target: Target, requirement: Requirement) -> Result<Entrance, Refusal> {
        let (instances, identity) = (&self.directory.instances, self.applicant.identity);
        let scene = (identity.zone, target.scene);
        let vacancy =
            instances.find(&self.cx.shards, scene, &target.selector, &[identity.player])?;
        let grant = self.applicant.admit(&vacancy.label, &vacancy.settings, requirement)?;
        Ok(Entrance { vacancy, grant, arrival: target.arrival, onward: None })
    }
}
