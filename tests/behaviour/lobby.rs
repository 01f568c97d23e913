//! Players who have no scene, and who search for matches and form teams.

use tickshard::sim::{Identity, Occupant, Sim};
use tickshard_client::scene::{Entry, EntryState, Event, Login, Reason, Request};
use tickshard_client::{PlayerId, RoomId, ZoneId};
use tickshard_proto::profile::Attribute;

use crate::ms;

/// Each player is known by its peer's index, and has the id that is one more.
pub struct Lobby(pub Sim);

pub fn identity(peer: usize) -> Identity {
    Identity { zone: ZoneId(1), player: PlayerId(peer as u64 + 1) }
}

impl Lobby {
    pub fn new(config: &str, players: usize) -> Self {
        let mut lobby = Self(crate::sim(config));
        for peer in 0..players {
            let Identity { zone, player } = identity(peer);
            lobby.0.connect(Login::development(zone, player).no_scene());
            lobby.0.turn();
        }
        lobby.pass(300);
        lobby
    }

    /// Lets so many milliseconds pass, on the wall clock too.
    pub fn pass(&mut self, millis: u64) {
        let end = self.0.now + ms(millis);
        while self.0.now < end {
            self.0.since_1970 += self.0.step;
            self.0.turn();
        }
    }

    pub fn sign(&mut self, peer: usize, name: &str, value: Attribute) {
        let change = tickshard::sim::RightsChange::Private(name.into(), Some(value));
        self.0.backend().change_rights(identity(peer), [change]).unwrap();
    }

    pub fn send(&mut self, peer: usize, request: impl Into<Request>) {
        self.0.peers[peer].client.request(request).unwrap();
    }

    /// Makes a request, and returns its answer once what follows from it has happened too.
    pub fn ask(
        &mut self,
        peer: usize,
        request: impl Into<Request>,
    ) -> Result<(), (Reason, String)> {
        self.send(peer, request);
        self.pass(200);
        self.answers(peer).pop().expect("it is answered")
    }

    #[track_caller]
    pub fn grant(&mut self, peer: usize, request: impl Into<Request>) {
        self.ask(peer, request).unwrap();
    }

    #[track_caller]
    pub fn refusal(&mut self, peer: usize, request: impl Into<Request>) -> Reason {
        self.ask(peer, request).unwrap_err().0
    }

    /// Takes the answers that have come.
    pub fn answers(&mut self, peer: usize) -> Vec<Result<(), (Reason, String)>> {
        let is_answer = |event: &mut Event| {
            matches!(event, Event::RequestGranted { .. } | Event::RequestRefused { .. })
        };
        let answers =
            self.0.peers[peer].events.extract_if(.., is_answer).map(|event| match event {
                Event::RequestRefused { reason, detail, .. } => Err((reason, detail)),
                _ => Ok(()),
            });
        answers.collect()
    }

    /// All that a player has been told of its entries.
    pub fn told(&self, peer: usize) -> Vec<Entry> {
        let entry = |event: &Event| {
            if let Event::EntryChanged { entry, .. } = event { Some(entry.clone()) } else { None }
        };
        self.0.peers[peer].events.iter().filter_map(entry).collect()
    }

    #[track_caller]
    pub fn entry(&self, peer: usize) -> Entry {
        self.told(peer).pop().expect("it has an entry")
    }

    pub fn states<const N: usize>(&self, peers: [usize; N]) -> [EntryState; N] {
        peers.map(|peer| self.entry(peer).state)
    }

    #[track_caller]
    pub fn room(&self, peer: usize) -> RoomId {
        self.entry(peer).room.expect("it is matched")
    }

    /// The rooms whose tokens a player has been sent.
    pub fn seats(&self, peer: usize) -> Vec<RoomId> {
        let room =
            |event: &Event| if let Event::Seated { room, .. } = event { Some(*room) } else { None };
        self.0.peers[peer].events.iter().filter_map(room).collect()
    }

    /// The peer and the side of each player who has a seat in a room, in the order of the peers.
    pub fn occupants(&self, room: RoomId) -> Vec<(usize, u32)> {
        let store = &self.0.store;
        let seats = store
            .listings
            .get(&room)
            .map_or(&store.requests[&room].seats, |listing| &listing.occupants);
        let mut all = Vec::from_iter(
            seats.iter().map(|Occupant { player, side, .. }| (player.0 as usize - 1, *side)),
        );
        all.sort_unstable();
        all
    }

    /// The first leads. Returns the team's code.
    pub fn form_team(&mut self, peers: &[usize]) -> String {
        self.grant(peers[0], Request::CreateTeam);
        let code = self.0.peers[peers[0]].client.team().unwrap().code.clone().unwrap();
        peers[1..].iter().for_each(|&peer| self.grant(peer, Request::JoinTeam(code.clone())));
        code
    }

    /// Starts another process of a player in place of the first, which keeps its index.
    pub fn log_in_again(&mut self, peer: usize) -> usize {
        let Identity { zone, player } = identity(peer);
        let new = self.0.connect(Login::development(zone, player).no_scene());
        self.pass(300);
        new
    }
}
