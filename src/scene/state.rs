//! One copy of a scene without its rules. It passes each event to the parts that it concerns, and
//! keeps the members and their views in step.

use std::sync::Arc;

use prost::Message;
use tickshard_proto::moves::{Motion, Point};
use tickshard_proto::wire::{self, Reason, Refusal, post::Audience, receipt};
use tickshard_proto::{NpcId, PlayerId, TeamId, Time};
use tickshard_rules::engine::{Npcs, SceneHost, at_rest};
use tickshard_rules::map::Terrain;
use tickshard_space::map::Place;
use tickshard_space::{Bounds, Pose};

use super::character::{Character, TargetPose};
use super::delivery;
use super::members::{ClientState, MemberId, Members};
use super::messages::{self, Messages};
use super::overview::SceneOverview;
use super::profile::PlayerProfile;
use super::report::{Checked, MoveLimits, ReportCheck};
use super::resend::{Author, DeliveryReport, PostId};
use super::schedule::Schedule;
use super::views::{ViewSelector, Views};
use super::writer::{SendBuffers, SendWriter};
use crate::config::{Ground, SceneKind, SceneSettings};

pub struct Scene {
    settings: Arc<SceneSettings>,
    schedule: Schedule,
    members: Members,
    views: Views,
    selector: ViewSelector,
    npcs: Npcs,
    terrain: Terrain,
    messages: Messages,
}

impl Scene {
    /// An empty scene whose first tick and send are due at `start`.
    pub fn new(settings: Arc<SceneSettings>, start: Time) -> Self {
        let views = Views::new(settings.interest);
        Self {
            schedule: Schedule::new(start, settings.send_hz),
            terrain: Terrain::new(settings.ground.map().cloned()),
            settings,
            members: Members::default(),
            npcs: Npcs::new(views.range()),
            views,
            selector: ViewSelector::default(),
            messages: Messages::default(),
        }
    }

    pub fn settings(&self) -> &SceneSettings {
        &self.settings
    }

    pub fn is_empty(&self) -> bool {
        self.members.count() == 0
    }

    pub fn player(&self, id: MemberId) -> PlayerId {
        self.members[id].character.player
    }

    pub fn pose(&self, id: MemberId) -> Pose {
        self.members[id].motion().pose()
    }

    /// A member's pose on the floor that is under it. This is what is stored, so that a player who
    /// logs out in a jump does not come back on a floor above.
    pub fn grounded_pose(&self, id: MemberId) -> Pose {
        let (pose, place) = (self.pose(id), self.members[id].reports.place());
        place.map_or(pose, |place| Pose { position: self.terrain.point(place), ..pose })
    }

    /// Where everyone stands, and whom `viewer` sees.
    pub fn overview(&self, viewer: Option<PlayerId>) -> SceneOverview {
        SceneOverview::new(&self.members, &self.views, (&self.npcs, self.terrain.doors()), viewer)
    }

    // A member's stay.

    /// Puts a player where others see it. It is sent its own view once it is [ready](Self::ready).
    pub fn enter(&mut self, now: Time, character: Character, pose: Pose) -> MemberId {
        if self.is_empty() {
            self.schedule.skip_to(now);
        }
        let team = character.team;
        let id = self.members.insert(now, character, pose, &self.terrain);
        self.selector.insert(&mut self.views, id, pose.position, team);
        id
    }

    pub(super) fn exit(&mut self, id: MemberId) -> (Character, Pose) {
        self.selector.remove(&mut self.views, id);
        let pose = self.grounded_pose(id);
        (self.members.remove(id), pose)
    }

    /// The member's client has loaded the scene, or has heard of its jump.
    pub fn ready(&mut self, id: MemberId) {
        self.selector.fill_queued(&mut self.views);
        self.members[id].client = ClientState::Arriving;
    }

    /// The member's client is gone. The member stays where it is, and its next client is sent the
    /// whole view again.
    pub fn detach(&mut self, now: Time, id: MemberId) {
        self.views.view_mut(id).forget_client();
        let member = &mut self.members[id];
        member.client = ClientState::NotReady { since: now };
        member.reports.forget_corrections();
        member.character.outgoing.clear();
        (member.known_npcs, member.known_map) = Default::default();
        self.set_motion(id, at_rest(self.pose(id)));
        self.change_profile(id, |profile| profile.mark_dropped(true));
    }

    /// A detached member has a client again, which has its messages up to `last_message`. Returns
    /// the number of the last post that was taken from the member.
    pub fn attach(&mut self, id: MemberId, last_message: u64) -> u64 {
        self.acknowledge(id, last_message);
        self.change_profile(id, |profile| profile.mark_dropped(false));
        let character = &mut self.members[id].character;
        character.outgoing.extend(character.unconfirmed.messages());
        character.last_post
    }

    /// A member's client has asked for the walls of the map.
    pub fn ask_walls(&mut self, id: MemberId) {
        self.settings
            .ground
            .loaded()
            .inspect(|map| self.members[id].known_map.ask_walls(&map.walls));
    }

    /// Sets the top speed that the backend gives a player, in hundredths a second.
    pub fn set_login_top_speed(&mut self, id: MemberId, speed: Option<f64>) {
        self.members[id].character.top_speed = speed;
    }

    pub fn set_team(&mut self, id: MemberId, team: Option<TeamId>) {
        self.members[id].character.team = team;
        self.selector.set_team(&mut self.views, id, team);
    }

    /// Replaces the part of a member's profile that its client chooses.
    pub fn set_profile(
        &mut self,
        now: Time,
        id: MemberId,
        chosen: wire::Profile,
    ) -> Result<(), Refusal> {
        let character = &mut self.members[id].character;
        messages::charge(now, character, character.profile.shown().encoded_len())?;
        let differs = character.profile.replace(chosen)?;
        self.change_profile(id, |_| differs);
        Ok(())
    }

    /// Changes a member's profile. `change` returns whether others will see a difference.
    pub fn change_profile(
        &mut self,
        id: MemberId,
        change: impl FnOnce(&mut PlayerProfile) -> bool,
    ) {
        if change(&mut self.members[id].character.profile) {
            self.members.note_new_profile(id);
            self.views.note_change(id);
        }
    }

    // Moves.

    /// Checks a client's report. Unless this returns `None`, the report has to be accepted or refused.
    pub(super) fn check_report(
        &mut self,
        now: Time,
        id: MemberId,
        report: wire::Report,
    ) -> Result<Option<Checked>, Reason> {
        let (member, Ground { bounds, jump_height, .. }) =
            (&mut self.members[id], &self.settings.ground);
        let top_speed = member.top_speed.or(member.character.top_speed).or(self.settings.top_speed);
        let limits = MoveLimits {
            bounds: *bounds,
            terrain: &self.terrain,
            top_speed,
            jump_height: *jump_height,
        };
        member.reports.check(now, member.motion().pose().position, report, limits)
    }

    /// Returns whether the member has changed its position or walks a path.
    pub(super) fn accept_report(&mut self, id: MemberId, report: Checked) -> bool {
        let motion = self.members[id].reports.accept(report, &self.terrain);
        let moves =
            motion.position != self.pose(id).position || !motion.stopped && !motion.path.is_empty();
        self.set_motion(id, motion);
        moves
    }

    /// The last good position stands, and the member's next send says so. On a map the member is
    /// also put on the floor there, since it may have begun to fall through that.
    pub(super) fn refuse_report(&mut self, id: MemberId, reason: Reason) {
        self.members[id].reports.refuse(reason);
        if self.members[id].reports.place().is_some() {
            self.set_motion(id, at_rest(self.grounded_pose(id)));
        }
    }

    /// Puts a member elsewhere in this scene.
    pub fn jump(&mut self, now: Time, id: MemberId, target: TargetPose) {
        let pose = target.pose(self.grounded_pose(id), &self.settings.ground);
        self.set_motion(id, at_rest(pose));
        let member = &mut self.members[id];
        member.reports = ReportCheck::new(now, &self.terrain, pose.position);
        // The client is told that it has arrived only once it is ready at the new place.
        if member.client == ClientState::Arriving {
            member.client = ClientState::Playing;
        }
    }

    fn set_motion(&mut self, id: MemberId, motion: Motion) {
        let position = motion.position;
        if self.members.set_motion(id, motion) {
            self.views.note_change(id);
            self.views.relocate(id, position);
        }
    }

    // Messages.

    /// Takes a post from its sender, and checks all that has to hold before the rules see it.
    pub(super) fn charge_post(
        &mut self,
        now: Time,
        sender: MemberId,
        post: &wire::Post,
    ) -> Result<(), Refusal> {
        let viewers = self.views.size(sender);
        messages::charge_post(now, &mut self.members[sender].character, viewers, post)?;
        match post.audience {
            _ if self.settings.kind == SceneKind::Lobby => {
                Err(Refusal::new(Reason::NotAllowed, "the player is in no scene"))
            }
            Some(Audience::Npc(npc)) if self.npcs.get(NpcId(npc)).is_none() => {
                Err(Refusal::new(Reason::NotFound, format!("NPC {npc} is not here")))
            }
            _ => Ok(()),
        }
    }

    /// Passes a post that has been charged for on to its audience.
    pub(super) fn deliver_post(
        &mut self,
        now: Time,
        sender: MemberId,
        post: wire::Post,
    ) -> Result<(), Refusal> {
        self.messages.deliver(now, sender, post, &mut self.members, &self.views)
    }

    /// Tells a member what became of its post, unless the post has no number.
    pub fn send_receipt(&mut self, id: MemberId, post: u64, failure: Option<receipt::Failure>) {
        self.messages.send_receipt(&mut self.members[id].character, post, failure);
    }

    /// Sends the receipt for a post to one player, unless its sender has logged in anew since.
    pub fn settle_post(&mut self, sender: MemberId, post: PostId, is_delivered: bool) {
        if self.members[sender].character.login == post.login {
            let failure = (!is_delivered).then_some(receipt::Failure::Undelivered(true));
            self.send_receipt(sender, post.number, failure);
        }
    }

    /// Sends one member a message. If its stream has dropped, the message follows its resume.
    pub fn tell(&mut self, id: MemberId, author: Author, message: wire::Message) {
        self.messages.tell(&mut self.members[id].character, author, message);
    }

    /// Sends a message to every member that is ready.
    pub fn announce(&mut self, message: wire::Message) {
        messages::announce(&mut self.members, message);
    }

    /// The member's client has its messages up to this number.
    pub fn acknowledge(&mut self, id: MemberId, last_message: u64) {
        self.messages.acknowledge(&mut self.members[id].character, last_message);
    }

    /// Takes what the senders of messages have yet to be told. They may be in other scenes by now.
    pub fn take_delivery_reports(&mut self) -> Vec<DeliveryReport> {
        self.messages.take_reports()
    }

    // Ticks and sends.

    /// When the next tick or send is due.
    pub fn due(&self) -> Time {
        self.schedule.due()
    }

    /// Runs the tick if one is due, and returns when it was due.
    pub fn tick(&mut self, now: Time) -> Option<Time> {
        let (tick, due) = self.schedule.take_tick(now)?;
        self.views.tick(tick);
        Some(due)
    }

    /// Brings the views up to date, and lists the members whose send is due and may not be empty.
    pub fn take_due_members(&mut self, now: Time, due: &mut Vec<MemberId>) {
        self.selector.fill_queued(&mut self.views);
        let Self { schedule, members, views, npcs, terrain, .. } = self;
        schedule.take_sends(now, members.span(), |group| {
            let ids = group.map(|id| MemberId(id as u32));
            due.extend(
                ids.filter(|&id| delivery::may_have_news(id, members, views, (npcs, terrain))),
            );
        });
    }

    /// Appends what is new for a member to `out`, which may be nothing. While its client is
    /// `behind` with reading, the member gets only its messages, and its view waits.
    pub fn write(
        &mut self,
        id: MemberId,
        behind: bool,
        buffers: &mut SendBuffers,
        out: &mut Vec<u8>,
    ) {
        let mut writer = SendWriter::new(buffers, out, self.schedule.tick());
        // A client may want the walls while it is still loading.
        if !behind {
            self.members[id].known_map.write(&self.terrain, &mut writer);
        }
        if self.members[id].is_ready() && !behind {
            let Self { members, views, npcs, .. } = self;
            delivery::write_view(id, members, views, npcs, &mut writer);
        }
        writer.finish(self.members[id].character.outgoing.drain(..));
    }

    /// Appends only a member's messages.
    pub fn write_messages(&mut self, id: MemberId, buffers: &mut SendBuffers, out: &mut Vec<u8>) {
        self.write(id, true, buffers, out);
    }
}

impl SceneHost for Scene {
    fn bounds(&self) -> Bounds {
        self.settings.ground.bounds
    }

    fn terrain(&self) -> &Terrain {
        &self.terrain
    }

    fn terrain_mut(&mut self) -> &mut Terrain {
        &mut self.terrain
    }

    fn npcs(&self) -> &Npcs {
        &self.npcs
    }

    fn npcs_mut(&mut self) -> &mut Npcs {
        &mut self.npcs
    }

    fn position(&self, player: PlayerId) -> Option<Point> {
        Some(self.pose(self.members.find(player)?).position)
    }

    fn place(&self, player: PlayerId) -> Option<Place> {
        self.members[self.members.find(player)?].reports.place()
    }

    fn set_top_speed(&mut self, player: PlayerId, speed: Option<f64>) {
        self.members.find(player).inspect(|&id| self.members[id].top_speed = speed);
    }

    fn profile(&self, player: PlayerId) -> Option<&wire::Profile> {
        Some(self.members[self.members.find(player)?].character.profile.shown())
    }

    fn signed(&self, player: PlayerId, key: &str) -> Option<&wire::Attribute> {
        self.members[self.members.find(player)?].character.profile.signed(key)
    }

    fn account(&self, player: PlayerId) -> Option<String> {
        let account = self.members[self.members.find(player)?].character.profile.account();
        Some(account.map_or_else(|| player.to_string(), ToString::to_string))
    }

    fn player_of(&self, account: &str) -> Option<PlayerId> {
        self.members.player_of(&account.parse().ok()?)
    }

    fn players_near(&self, centre: Point, radius: i32) -> Vec<PlayerId> {
        let mut players = Vec::new();
        self.views.for_each_within(centre, radius, |id| players.push(self.player(id)));
        players
    }

    fn send_to_player(&mut self, player: PlayerId, message: wire::Message) {
        if let Some(id) = self.members.find(player) {
            self.tell(id, Author::Rules, message);
        }
    }

    fn send_to_all(&mut self, message: wire::Message) {
        self.announce(message);
    }
}
