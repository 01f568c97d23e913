//! The teams that players make and change themselves.

use std::time::Duration;

use ahash::AHashMap;
use tickshard_proto::wire::{self, Reason, Refusal, lobby_request::Body};
use tickshard_proto::{PlayerId, TeamId, Time, ZoneId};

use crate::base::timing::Timers;
use crate::config::TeamSettings;
use crate::messages::{Identity, PlayerOrder};
use crate::world::command::{Code, CommandError, Field, Team};
use crate::world::context::Context;
use crate::world::directory::{Directory, Teams};

/// A member who has been logged out for this long leaves its team.
const ABSENCE: Duration = Duration::from_secs(5 * 60);

pub struct PlayerTeams {
    pub settings: TeamSettings,
    /// When each member who is not logged in is to leave.
    absent: AHashMap<Identity, Time>,
    timers: Timers<Identity>,
}

impl PlayerTeams {
    pub fn new(settings: TeamSettings) -> Self {
        Self { settings, absent: AHashMap::new(), timers: Timers::default() }
    }

    pub fn handle_request(
        &self,
        cx: &mut Context,
        directory: &mut Directory,
        player: Identity,
        request: Body,
    ) -> Result<(), CommandError> {
        let teams = &directory.teams;
        let (id, team) = match request {
            Body::LeaveTeam(_) => return leave(cx, directory, player),
            _ if !self.settings.by_players => {
                return Err(not_allowed("this server does not have `teams.by_players = true`"));
            }
            Body::CreateTeam(_) | Body::JoinTeam(_) if teams.of(player).is_some() => {
                return Err(Refusal::new(Reason::Busy, "the player is in a team already").into());
            }
            Body::CreateTeam(_) => new_team(cx, teams, player),
            Body::JoinTeam(typed) => {
                let unknown = || {
                    CommandError::refused(Reason::NotFound, Field::Code, "no team has this code")
                };
                let code = typed.parse::<Code>().map_err(Refusal::from)?;
                let (id, team) = teams.with_code(player.zone, code).ok_or_else(unknown)?;
                self.check_space(team)?;
                (
                    id,
                    Team {
                        members: [&team.members[..], &[player.player]].concat(),
                        ..team.clone()
                    },
                )
            }
            Body::Invite(guest) => return self.invite(cx, directory, player, PlayerId(guest)),
            Body::RemoveMember(member) => {
                let (id, mut team) = led_by(teams, player, PlayerId(member))?;
                team.members.retain(|other| other.0 != member);
                // With the old code, the member could come straight back.
                (id, Team { code: Some(new_code(cx, teams, player.zone)), ..team })
            }
            Body::PassLead(member) => {
                let (id, team) = led_by(teams, player, PlayerId(member))?;
                (id, Team { leader: PlayerId(member), ..team })
            }
            _ => unreachable!("the other requests are about matches"),
        };
        directory.set_team(cx, id, team)
    }

    pub fn expect_members(&mut self, now: Time, team: &Team) {
        team.identities()
            .filter(|_| team.code.is_some())
            .for_each(|member| self.expect(now, member));
    }

    pub fn handle_login(&mut self, player: Identity) {
        self.absent.remove(&player);
    }

    pub fn handle_logout(&mut self, now: Time, teams: &Teams, player: Identity) {
        if own_team(teams, player).is_ok() {
            self.expect(now, player);
        }
    }

    /// A host that gives up its zones leaves their teams to the next one.
    pub fn handle_timeout(&mut self, cx: &mut Context, directory: &mut Directory, has_zones: bool) {
        while let Some((due, member)) = self.timers.take_due(cx.now) {
            if self.absent.get(&member) == Some(&due) {
                self.absent.remove(&member);
                if has_zones
                    && leave(cx, directory, member).is_err_and(|error| error.is_transient())
                {
                    self.expect(cx.now, member);
                }
            }
        }
    }

    fn expect(&mut self, now: Time, member: Identity) {
        self.absent.insert(member, now + ABSENCE);
        self.timers.set(now + ABSENCE, member);
    }

    fn check_space(&self, team: &Team) -> Result<(), Refusal> {
        match team.members.len() < self.settings.max_size as usize {
            true => Ok(()),
            false => Err(Refusal::new(Reason::Full, "the team is full")),
        }
    }

    fn invite(
        &self,
        cx: &mut Context,
        directory: &mut Directory,
        sender: Identity,
        guest: PlayerId,
    ) -> Result<(), CommandError> {
        let (_, team) = own_team(&directory.teams, sender)?;
        if team.members.contains(&guest) {
            return Err(not_allowed("that player is in the team already"));
        }
        self.check_space(&team)?;
        let invitation = wire::Invitation {
            sender: sender.player.0,
            name: directory.sessions[sender].rights.signed.name.clone(),
            code: team.code.map(|code| code.to_string()).unwrap_or_default(),
        };
        let order = PlayerOrder::Lobby(wire::server_message::Body::Invitation(invitation).into());
        Ok(directory.sessions.try_send(
            &mut cx.shards,
            Identity { player: guest, ..sender },
            order,
        )?)
    }
}

fn leave(
    cx: &mut Context,
    directory: &mut Directory,
    member: Identity,
) -> Result<(), CommandError> {
    let (id, mut team) = own_team(&directory.teams, member)?;
    team.members.retain(|&other| other != member.player);
    let Some(&next) = team.members.first() else { return directory.dissolve_team(cx, id) };
    let leader = if team.leader == member.player { next } else { team.leader };
    directory.set_team(cx, id, Team { leader, ..team })
}

/// A player's team, if players may change it.
fn own_team(teams: &Teams, member: Identity) -> Result<(TeamId, Team), CommandError> {
    match teams.id_of(member).zip(teams.of(member)) {
        None => Err(Refusal::new(Reason::NotFound, "the player is in no team").into()),
        Some((_, Team { code: None, .. })) => Err(not_allowed("the game has set this team")),
        Some((id, team)) => Ok((id, team.clone())),
    }
}

/// The same, if that player leads it and `other` is another member.
fn led_by(
    teams: &Teams,
    leader: Identity,
    other: PlayerId,
) -> Result<(TeamId, Team), CommandError> {
    let (id, team) = own_team(teams, leader)?;
    if team.leader != leader.player {
        return Err(not_allowed("only the leader may do that"));
    } else if other == leader.player || !team.members.contains(&other) {
        let detail = format!("player {other} is not another member of the team");
        return Err(Refusal::new(Reason::NotFound, detail).into());
    }
    Ok((id, team))
}

/// Its id is random, so it meets none that the backend or another host has chosen.
fn new_team(
    cx: &mut Context,
    teams: &Teams,
    Identity { zone, player }: Identity,
) -> (TeamId, Team) {
    let mut ids = std::iter::repeat_with(|| TeamId(u64::from_le_bytes(cx.entropy.bytes())));
    let id = ids.find(|&id| teams.zone(id).is_none()).expect("the ids never end");
    let code = Some(new_code(cx, teams, zone));
    (id, Team { zone, leader: player, members: vec![player], mounts: Vec::new(), code })
}

fn new_code(cx: &mut Context, teams: &Teams, zone: ZoneId) -> Code {
    let mut codes = std::iter::repeat_with(|| Code::new(cx.entropy.bytes()));
    codes.find(|&code| teams.with_code(zone, code).is_none()).expect("the codes never end")
}

fn not_allowed(detail: &str) -> CommandError {
    Refusal::new(Reason::NotAllowed, detail).into()
}
