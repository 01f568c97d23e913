//! The teams that players make themselves.

use tickshard::sim::{Team, TeamId};
use tickshard_client::scene::{Event, Reason, Request};
use tickshard_client::{PlayerId, ZoneId};

use crate::lobby::{Lobby, identity};

fn lobby(players: usize) -> Lobby {
    Lobby::new("[teams]\nby_players = true\nmax_size = 3", players)
}

/// The leader and the members, as a player has been told them.
fn team(lobby: &Lobby, peer: usize) -> Option<(u64, Vec<u64>)> {
    let team = lobby.0.peers[peer].client.team()?;
    Some((team.leader.0, team.members.iter().map(|member| member.0).collect()))
}

#[test]
fn players_join_by_an_invitation_or_a_code_until_the_team_is_full() {
    let mut lobby = lobby(4);
    let code = lobby.form_team(&[0, 1]);
    lobby.grant(1, Request::Invite(PlayerId(3)));
    let Some(Event::Invited { sender: PlayerId(2), code: invited, .. }) =
        lobby.0.peers[2].events.pop()
    else {
        panic!()
    };
    lobby.grant(2, Request::JoinTeam(invited));
    assert_eq!(
        [0, 1, 2].map(|peer| team(&lobby, peer).unwrap()),
        [0; 3].map(|_| (1, vec![1, 2, 3]))
    );
    assert_eq!(lobby.refusal(3, Request::JoinTeam(code)), Reason::Full);
    assert_eq!(lobby.refusal(2, Request::CreateTeam), Reason::Busy);
    assert_eq!(lobby.0.team_of(identity(2)), lobby.0.peers[0].client.team().map(|team| team.id));
}

#[test]
fn only_the_leader_removes_a_member_or_passes_the_lead_and_the_old_code_is_dead() {
    let mut lobby = lobby(3);
    let code = lobby.form_team(&[0, 1, 2]);
    assert_eq!(lobby.refusal(1, Request::RemoveMember(PlayerId(3))), Reason::NotAllowed);
    lobby.grant(0, Request::PassLead(PlayerId(2)));
    lobby.grant(1, Request::RemoveMember(PlayerId(3)));
    assert_eq!((team(&lobby, 0), team(&lobby, 2)), (Some((2, vec![1, 2])), None));
    assert_eq!(lobby.refusal(2, Request::JoinTeam(code)), Reason::NotFound);

    lobby.grant(1, Request::LeaveTeam);
    assert_eq!(team(&lobby, 0), Some((1, vec![1])));
    lobby.grant(0, Request::LeaveTeam);
    assert_eq!(lobby.0.team_of(identity(0)), None);
}

#[test]
fn a_member_who_stays_logged_out_for_five_minutes_leaves() {
    let mut lobby = lobby(3);
    lobby.form_team(&[0, 1, 2]);
    lobby.0.step = crate::ms(50);
    (0..2).for_each(|peer| lobby.0.peers[peer].client.log_out());
    lobby.pass(290_000);
    lobby.log_in_again(1);
    lobby.pass(15_000);
    assert_eq!(team(&lobby, 2), Some((2, vec![2, 3])));
}

#[test]
fn players_change_no_team_of_the_backends_and_make_none_unless_the_config_says_so() {
    let (mut lobby, members) = (lobby(1), vec![PlayerId(1)]);
    let team =
        Team { zone: ZoneId(1), leader: members[0], members, mounts: Vec::new(), code: None };
    lobby.0.backend().set_team(TeamId(1), team).unwrap();
    assert_eq!(lobby.refusal(0, Request::LeaveTeam), Reason::NotAllowed);

    let refused = Lobby::new("[rooms.lockstep]", 1).ask(0, Request::CreateTeam);
    assert!(refused.unwrap_err().1.contains("`teams.by_players = true`"));
}
