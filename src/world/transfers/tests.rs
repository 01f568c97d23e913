use tickshard_proto::TeamId;

use super::*;
use crate::world::admission::Rights;
use crate::world::command::{Field, Team};
use crate::world::directory::{Selector, Session, audit};
use crate::world::fixture::{CITY, FIELD, PEAK, config, context, player};

/// Players 1 to 3, in the city, which has rules.
struct Town {
    cx: Context,
    directory: Directory,
    transfers: Transfers,
}

impl Town {
    fn new() -> Self {
        let (mut cx, mut directory) = (context(), Directory::new(config().tables));
        for identity in (1..=3).map(player) {
            let (players, any_line) = (&[identity.player], &Selector::AnyLine(Vec::new()));
            let city = (identity.zone, CITY);
            let vacancy = directory.instances.find(&cx.shards, city, any_line, players).unwrap();
            let rights = Rights::default();
            let requirement = Requirement::Entry { is_clients_choice: true, has_conditions: true };
            let applicant = directory.applicant(identity, &rights);
            let grant = applicant.admit(&vacancy.label, &vacancy.settings, requirement).unwrap();
            let held =
                directory.instances.hold(&mut cx.shards, identity.zone, vacancy, players, false);
            let place = Place { instance: held.unwrap(), grant };
            directory
                .sessions
                .insert(identity, Session::new(place, 0, rights, String::new(), None));
        }
        cx.shards.orders(0).clear();
        Self { cx, directory, transfers: Transfers::default() }
    }

    fn with_team(mut self, members: &[u64]) -> Self {
        let members = Vec::from_iter(members.iter().copied().map(PlayerId));
        let team = Team {
            code: None,
            zone: player(1).zone,
            leader: members[0],
            members,
            mounts: Vec::new(),
        };
        self.directory.teams.insert(TeamId(1), team);
        self
    }

    fn send(&mut self, id: u64, scene: SceneId, authority: Authority) -> Result<(), CommandError> {
        let with_team = authority == Authority::Backend;
        let to = (Some(Choice { scene, ..Choice::default() }), with_team);
        self.transfers.order(&mut self.cx, &mut self.directory, player(id), to, authority).map(drop)
    }

    fn state(&self, id: u64) -> Transfer {
        audit(&self.directory.sessions, &self.directory.instances).unwrap();
        self.directory.sessions[player(id)].transfer
    }

    /// The orders for players that the shard has been sent since the last call.
    fn orders(&mut self) -> Vec<PlayerOrder> {
        let orders = self.cx.shards.orders(0).drain(..);
        let for_player =
            |order| if let ToShard::Player(_, order) = order { Some(order) } else { None };
        orders.filter_map(for_player).collect()
    }
}

#[test]
fn a_veto_frees_the_place_and_lets_the_held_orders_through() {
    let mut town = Town::new();
    town.send(1, FIELD, Authority::Backend).unwrap();
    town.directory.sessions.send(&mut town.cx.shards, player(1), PlayerOrder::Team(None));
    assert!(matches!(town.state(1), Transfer::Switching(_)));
    assert!(matches!(town.orders()[..], [PlayerOrder::Depart(Some(FIELD))]));

    town.transfers.handle_veto(&mut town.cx, &mut town.directory, player(1));
    assert!(matches!(town.state(1), Transfer::None));
    assert!(matches!(town.orders()[..], [PlayerOrder::Team(None)]));
}

#[test]
fn a_forced_transfer_overrides_one_that_is_under_way_and_its_veto() {
    let mut town = Town::new();
    town.send(1, FIELD, Authority::Backend).unwrap();
    let busy = town.send(1, FIELD, Authority::Backend);
    assert!(
        matches!(busy, Err(CommandError::Refused(why, Field::Id)) if why.reason() == Reason::Busy)
    );
    town.send(1, PEAK, Authority::Forced).unwrap();

    town.transfers.handle_veto(&mut town.cx, &mut town.directory, player(1));
    assert!(matches!(town.state(1), Transfer::Forced(_)));
    assert!(matches!(
        town.orders()[..],
        [PlayerOrder::Depart(Some(FIELD)), PlayerOrder::Depart(None)]
    ));
}

#[test]
fn a_team_gets_all_its_places_or_none() {
    let mut town = Town::new().with_team(&[1, 2, 3]);
    let full = town.send(1, FIELD, Authority::Backend);
    assert!(matches!(full, Err(CommandError::Refused(why, _)) if why.reason() == Reason::Full));
    assert!((1..=3).all(|id| matches!(town.state(id), Transfer::None)));
}

#[test]
fn a_drain_takes_players_out_of_a_poll_and_frees_their_places() {
    let mut town = Town::new().with_team(&[1, 2]);
    town.send(1, FIELD, Authority::Backend).unwrap();
    let Transfer::Polling(_, poll) = town.state(2) else { panic!("the rules are asked first") };
    town.orders();

    town.transfers.evacuate(&mut town.cx, &mut town.directory);
    for member in [player(1), player(2)] {
        town.transfers.handle_poll_answer(&mut town.cx, &mut town.directory, (poll, member), None);
    }
    town.send(3, PEAK, Authority::Forced).unwrap();
    assert!((1..=3).all(|id| matches!(town.state(id), Transfer::Draining)));
    let orders = town.orders();
    assert!(
        orders.len() == 3 && orders.iter().all(|order| matches!(order, PlayerOrder::Depart(None)))
    );
}
