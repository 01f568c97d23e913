//! A member's coming and going: entering, getting ready, losing and regaining its client, jumping, exiting.

use tickshard_proto::{PlayerId, Time};

use super::figure::{Figure, at_rest};
use super::members::Member;
use super::report::Odometer;
use super::{Character, Landing, MemberId, Pose, Profile, Scene, TeamId};
use crate::base::timing::Bucket;

impl Scene {
    /// Puts a player where others see it. It gets its own view once it is ready.
    pub fn enter(&mut self, now: Time, mut character: Character, pose: Pose) -> MemberId {
        character.login.get_or_insert(now);
        if self.is_empty() {
            self.ticks.skip_to(now);
            self.sends.skip_to(now);
        }
        let (player, team, mail) =
            (character.player, character.team, std::mem::take(&mut character.unsent));
        let id = self.members.insert(Member {
            character,
            figure: Figure::new(pose),
            npcs: Default::default(),
            ready: false,
            unready_since: now,
            arriving: false,
            odometer: Odometer::new(now),
            correction: None,
            corrections: 0,
            mail,
            addressed: Bucket::default(),
            overheard: Bucket::default(),
        });
        let twin = self.by_player.insert(player, id);
        assert!(twin.is_none(), "the world lets a player in once");
        self.views.insert(id, pose.position, team);
        id
    }

    pub fn exit(&mut self, id: MemberId) -> (Character, Pose) {
        let pose = self.pose(id);
        let Member { character, mail, .. } = self.members.remove(id);
        self.by_player.remove(&character.player);
        self.views.remove(id);
        (Character { unsent: mail, ..character }, pose)
    }

    pub fn is_empty(&self) -> bool {
        self.by_player.is_empty()
    }

    pub fn pose(&self, id: MemberId) -> Pose {
        self.members[id].figure.pose()
    }

    pub fn find(&self, player: PlayerId) -> Option<MemberId> {
        self.by_player.get(&player).copied()
    }

    pub fn profile(&self, id: MemberId) -> &Profile {
        &self.members[id].character.profile
    }

    /// The member's client has loaded the scene, or has heard of its jump.
    pub fn ready(&mut self, id: MemberId) {
        self.views.settle();
        let member = &mut self.members[id];
        (member.ready, member.arriving) = (true, true);
    }

    /// The member's client is gone. It stays where it is, and its next gets the view afresh.
    pub fn detach(&mut self, now: Time, id: MemberId) {
        let view = self.views.view_mut(id);
        view.leaves.clear();
        view.sights.iter_mut().for_each(|sight| (sight.told, sight.entered) = (None, false));
        let member = &mut self.members[id];
        (member.ready, member.unready_since) = (false, now);
        (member.correction, member.corrections) = (None, 0);
        member.mail.clear();
        member.npcs = Default::default();
        self.set_motion(id, at_rest(self.pose(id)));
        self.change_profile(id, |profile| profile.mark_dropped(true));
    }

    /// A detached member has a client again, which has its messages up to `last_message`. Returns the
    /// number of the last post that was taken from the member.
    pub fn attach(&mut self, id: MemberId, last_message: u64) -> u64 {
        self.acknowledge(id, last_message);
        let member = &mut self.members[id];
        member.mail.extend(member.character.mailbox.kept());
        self.change_profile(id, |profile| profile.mark_dropped(false));
        self.members[id].character.last_post
    }

    /// The member's client has its messages up to this number.
    pub fn acknowledge(&mut self, id: MemberId, last_message: u64) {
        self.members[id].character.mailbox.acknowledge(last_message, &mut self.fates);
    }

    /// Puts a member elsewhere in this scene.
    pub fn jump(&mut self, now: Time, id: MemberId, landing: Landing) {
        self.set_motion(id, at_rest(landing.pose(self.pose(id), &self.settings.bounds)));
        let member = &mut self.members[id];
        (member.odometer, member.arriving) = (Odometer::new(now), false);
        (member.correction, member.corrections) = (None, 0);
    }

    pub fn set_team(&mut self, id: MemberId, team: Option<TeamId>) {
        self.members[id].character.team = team;
        self.views.set_team(id, team);
    }

    /// `change` says whether others will see a difference.
    pub fn change_profile(&mut self, id: MemberId, change: impl FnOnce(&mut Profile) -> bool) {
        if change(&mut self.members[id].character.profile) {
            self.show_new_profile(id);
        }
    }

    pub(super) fn show_new_profile(&mut self, id: MemberId) {
        self.members.note_new_profile(id);
        self.views.stir(id);
    }
}
