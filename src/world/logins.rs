//! Logins and resumes: who may come in, where to, and what happens when it comes a second time.
//!
//! A second login waits until the first has left its scene. So a player is never in two scenes, and
//! no word about the old stream can arrive after the new one is in.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use tickshard_proto::wire::{self, Reason, Refusal, login::Credential};
use tickshard_proto::{PlayerId, SceneId, Time, ZoneId};

use super::entrance::{Entrance, Wish};
use super::instances::REENTRY;
use super::pass::{self, Bearer};
use super::players::{Memory, Player, Reentry, Rights, Spot};
use super::{HostId, World, Write};
use crate::config::{EventKind, SceneKind};
use crate::messages::{DetachedStream, Handoff, Identity, PlayerOrder, Session, ToShard, gone};
use crate::scene::{Character, Pose, Profile};

/// No resume token is longer.
const TOKEN_BYTES: usize = 80;

/// A login whose ticket or pass is good.
pub struct Applicant {
    /// The shard that takes its stream back if it is refused.
    origin: usize,
    detached: Box<DetachedStream>,
    wish: Wish,
    bearer: Bearer,
    profile: Profile,
    /// It was in a scene, here or on another host, until this login.
    was_playing: bool,
}

impl Applicant {
    pub fn has_left(&self, host: HostId) -> bool {
        self.bearer.left == host
    }
}

impl World {
    pub(super) fn log_in(
        &mut self,
        now: Time,
        origin: usize,
        detached: Box<DetachedStream>,
        login: wire::Login,
    ) {
        let resume = match &login.credential {
            Some(Credential::Resume(resume)) => Some(resume.clone()),
            Some(Credential::Pass(pass)) => pass::as_resume(pass),
            _ => None,
        };
        if let Some(resume) = resume {
            return self.resume(origin, detached, resume);
        }
        let checked = self.identify(login.credential).and_then(|bearer| {
            self.check_bar(now, bearer.identity)?;
            Ok((
                Profile::new(login.profile.unwrap_or_default(), bearer.rights.signed.clone())?,
                bearer,
            ))
        });
        let (profile, bearer) = match checked {
            Ok(checked) => checked,
            Err(refusal) => return self.refuse(origin, detached, refusal),
        };
        let identity = bearer.identity;
        let applicant = Applicant {
            origin,
            detached,
            wish: Wish {
                scene: Some(SceneId(login.scene)).filter(|scene| scene.0 != 0),
                line: login.line,
            },
            was_playing: bearer.spot.is_some(),
            bearer,
            profile,
        };
        // In a cluster only the store knows of its bar and its seats, and whether this host still has its lease.
        let is_known = self.players.contains_key(&identity) || self.memories.knows(identity);
        if is_known && self.cluster.is_none() || self.sends_all_on() {
            self.apply(now, identity, applicant);
        } else {
            self.recall(now, identity, applicant);
        }
    }

    /// Who a login is from, and with a pass, where it was.
    fn identify(&self, credential: Option<Credential>) -> Result<Bearer, Refusal> {
        if let Some(Credential::Pass(pass)) = &credential {
            return self.passes.check(self.since_1970, pass);
        }
        let (identity, signed, guild) = self.keys.check(credential, self.since_1970)?;
        let (rights, expires) =
            (Rights { signed, guild, ..Rights::default() }, self.since_1970 + pass::LIFETIME);
        Ok(Bearer { identity, rights, spot: None, expires, left: HostId::default() })
    }

    /// Sends a login to the host that has its zone. A pass that it came with gets no longer life.
    pub(super) fn refer(
        &mut self,
        Applicant { origin, detached, bearer, .. }: Applicant,
        address: String,
    ) {
        self.redirect(origin, detached, address, self.passes.sign(bearer));
    }

    fn redirect(
        &mut self,
        shard: usize,
        detached: Box<DetachedStream>,
        address: String,
        pass: Vec<u8>,
    ) {
        let redirect = Some(wire::Redirect { address, pass: pass.into() });
        let refusal = Refusal::new(Reason::Elsewhere, "the zone is on another host");
        self.shards[shard].orders.push_back(ToShard::Dismiss { detached, refusal, redirect });
    }

    /// Goes on with a login once all is known of its player.
    pub(super) fn apply(&mut self, now: Time, identity: Identity, applicant: Applicant) {
        let Some(player) = self.players.get(&identity) else {
            return self.place(now, identity, applicant);
        };

        // A login that is bound to be refused leaves the first alone.
        let here = self.instances.held(player.instance).instance;
        let in_main = (here.line != 0).then_some(Spot {
            scene: here.scene,
            line: here.line,
            pose: Pose::default(),
            at: self.since_1970,
        });
        let admission = player.admission();
        let reentry = (self.instances.held(admission.0).settings.kind == SceneKind::Instance)
            .then_some(Reentry { admission, pose: Pose::default(), until: now + REENTRY });
        let memory = Memory { last_main: in_main.or(player.last_main), reentry };
        if let Err(refusal) =
            self.entrance(now, identity, &applicant.bearer.rights, applicant.wish, memory)
        {
            return self.turn_down(applicant, refusal);
        }

        let applicant = Applicant { was_playing: true, ..applicant };
        match self.players.get_mut(&identity).and_then(|player| player.successor.replace(applicant))
        {
            None => self.order(identity, PlayerOrder::Evict(replaced())),
            Some(earlier) => self.turn_down(earlier, replaced()),
        }
    }

    pub(super) fn place(&mut self, now: Time, identity: Identity, applicant: Applicant) {
        // A pass can be used again, and can bring an old position from a server that its player only called at.
        let known = self.memories.get(identity).last_main;
        if let Some(spot) =
            applicant.bearer.spot.filter(|spot| known.is_none_or(|it| it.at < spot.at))
        {
            self.memories.put_spot(identity, spot);
        }
        if self.drain.is_some() && self.check_bar(now, identity).is_ok() {
            return self.send_on(
                applicant.origin,
                applicant.detached,
                identity,
                applicant.bearer.rights,
            );
        }
        let memory = self.memories.get(identity);
        let found = self.check_bar(now, identity).and_then(|()| {
            self.entrance(now, identity, &applicant.bearer.rights, applicant.wish, memory)
        });
        // A player with a seat may need its stream to learn the seat's token.
        let is_new = !applicant.was_playing && self.seats_of(identity).is_empty();
        let held = found.and_then(|Entrance { found, target, onward }| {
            if is_new && self.shards[self.instances.shard_of(&found, &self.shards)].is_full() {
                let detail = "the server is too busy for more players; try again later";
                return Err(Refusal::new(Reason::Overloaded, detail));
            }
            Ok((
                self.instances.hold(
                    identity.zone,
                    found,
                    &[identity.player],
                    false,
                    &mut self.shards,
                )?,
                target,
                onward,
            ))
        });
        let Applicant { origin, detached, bearer: Bearer { rights, .. }, profile, .. } = applicant;
        let (instance, target, onward) = match held {
            Ok(held) => held,
            Err(refusal) => return self.refuse(origin, detached, refusal),
        };
        let (landing, secret) =
            (self.landing(target.arrival, instance), self.entropy.bytes::<16>());
        let (host, secret) = (self.host(), BASE64_URL_SAFE_NO_PAD.encode(secret));
        let resume_token = format!("{}.{}.{host}.{secret}", identity.zone, identity.player);
        let (entry, grounds) =
            (self.instances.held(instance), self.grounds(identity, &rights, instance));
        let pose = landing.pose(Pose::default(), &entry.settings.bounds);
        let handoff = Handoff {
            identity,
            character: Character::new(identity.player, profile, self.team_of(identity)),
            session: Session {
                resume_token: resume_token.clone(),
                map: entry.instance.scene,
                is_passing: onward.is_some(),
                ..Session::default()
            },
            pose,
            detached: Some(*detached),
        };
        self.shards[entry.shard].logins += 1;
        self.shards[entry.shard].orders.push_back(ToShard::Admit(instance, Box::new(handoff)));
        let (last_main, phases) = (memory.last_main, Vec::new());
        let player = Player {
            instance,
            grounds,
            transit: None,
            rights,
            resume_token,
            last_main,
            phases,
            successor: None,
            fled_at: None,
        };
        self.players.insert(identity, player);
        let instance = self.instances.held(instance).instance;
        for kind in [EventKind::PlayerLogin, EventKind::PlayerEntered] {
            self.store(Write::Event(kind, identity, instance));
        }
        if let Some(transfer) = onward {
            self.request(now, identity, transfer, pose, false);
        }
        if !self.seats_of(identity).is_empty() {
            self.tell_seats(identity);
        }
    }

    pub(super) fn resume(
        &mut self,
        origin: usize,
        detached: Box<DetachedStream>,
        resume: wire::Resume,
    ) {
        let mut parts = resume.token.split('.');
        let (Some(Ok(zone)), Some(Ok(player)), Some(Ok(host))) = (
            parts.next().map(str::parse),
            parts.next().map(str::parse),
            parts.next().map(str::parse),
        ) else {
            return self.refuse(origin, detached, gone());
        };
        let identity = Identity { zone: ZoneId(zone), player: PlayerId(player) };
        // Comparing hashes takes no time that tells of the token.
        let hash = |token: &str| digest(&SHA256, token.as_bytes());
        let proves = |token: &str| hash(token).as_ref() == hash(&resume.token).as_ref();
        if self.players.get(&identity).is_some_and(|it| proves(&it.resume_token)) {
            match self.reachable(identity) {
                Ok(_) => self.order(identity, PlayerOrder::Resume(detached, resume)),
                Err(refusal) => self.refuse(origin, detached, refusal),
            }
        } else if let Some(rights) = self.absentee(identity, proves) {
            self.send_on(origin, detached, identity, rights);
        } else if let Some(address) =
            self.address_of(HostId(host)).filter(|_| resume.token.len() <= TOKEN_BYTES)
        {
            self.redirect(origin, detached, address, pass::for_resume(resume));
        } else {
            self.refuse(origin, detached, gone());
        }
    }

    fn check_bar(&self, now: Time, identity: Identity) -> Result<(), Refusal> {
        match self.bars.get(&identity).filter(|&&until| now < until) {
            None => Ok(()),
            Some(&until) => {
                let detail =
                    format!("this player is barred for {} s more", (until - now).as_secs() + 1);
                Err(Refusal::new(Reason::Barred, detail))
            }
        }
    }

    pub(super) fn turn_down(&mut self, applicant: Applicant, refusal: Refusal) {
        self.refuse(applicant.origin, applicant.detached, refusal);
    }

    pub(super) fn refuse(&mut self, shard: usize, detached: Box<DetachedStream>, refusal: Refusal) {
        self.shards[shard].orders.push_back(ToShard::Refuse { detached, refusal });
    }
}

fn replaced() -> Refusal {
    Refusal::new(Reason::Replaced, "this player logged in again")
}
