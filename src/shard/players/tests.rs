use std::sync::Arc;

use prost::Message;
use tickshard_proto::wire::server_message::Body as Sent;
use tickshard_proto::{PlayerId, SceneId, framing};

use super::*;
use crate::messages::{ClientState, Instance};
use crate::net::stream::{Listener, Stream};
use crate::scene::{Character, PlayerProfile, Pose};
use crate::shard::fixtures::{config, peer, second, streams};
use crate::shard::scenes::Scenes;

const IDENTITY: Identity = Identity { zone: ZoneId(1), player: PlayerId(7) };

/// Runs `test` on a shard's players, after one has been admitted on the given stream.
fn admitted(is_passing: bool, test: impl FnOnce(&mut Players, &mut PlayerIo, StreamId)) {
    let ((mut streams, mut outbox), config, now) = (streams(), config(), Time::ZERO);
    let instance = Instance { id: InstanceId(1), zone: IDENTITY.zone, scene: SceneId(1), line: 1 };
    let settings = config.tables.scene(instance.zone, instance.scene).unwrap();
    let mut scenes = Scenes::new(Arc::new(Duration::default));
    scenes.open(now, instance, settings, &Default::default(), || 0, &mut outbox);
    let profile = PlayerProfile::new(Default::default(), Default::default()).unwrap();
    let stream = Stream::new(now, peer(), &Listener::new(&config));
    let handoff = Handoff {
        identity: IDENTITY,
        character: Character::new(IDENTITY.player, profile, None),
        client: ClientState::default(),
        is_passing,
        pose: Pose::default(),
        detached: Some(DetachedStream { stream, socket: Box::new(()) }),
    };
    let io = &mut PlayerIo { now, streams: &mut streams, scenes: &mut scenes, outbox: &mut outbox };
    let mut players = Players::default();
    let id = players.admit(io, instance.id, handoff).unwrap();
    test(&mut players, io, id);
}

fn say(players: &mut Players, io: &mut PlayerIo, id: StreamId, body: Body) {
    let player = io.streams.state(id).player().unwrap();
    players.handle_message(io, id, player, body).unwrap();
}

/// Takes the messages that wait in a stream's output.
fn sent(io: &mut PlayerIo, id: StreamId) -> Vec<Sent> {
    let (mut bytes, mut bodies) =
        (std::mem::take(io.streams.stream_mut(id).output_mut()), Vec::new());
    while let Some(range) = framing::find(&bytes, usize::MAX).unwrap() {
        let batch = wire::ServerBatch::decode(&bytes[range.clone()]).unwrap();
        bodies.extend(batch.messages.into_iter().filter_map(|message| message.body));
        bytes.drain(..range.end);
    }
    bodies
}

#[test]
fn a_player_that_passes_through_cannot_get_ready_and_is_placed_only_if_it_stays() {
    admitted(true, |players, io, id| {
        say(players, io, id, Body::Ready(wire::Ready { visit: 0 }));
        assert!(matches!(io.streams.state(id), StreamState::AwaitingReady { .. }));
        assert_eq!(sent(io, id), []);
        players.handle_order(io, IDENTITY, PlayerOrder::RefuseTransfer(Refusal::default()));
        assert!(matches!(sent(io, id)[..], [Sent::Placed(_), Sent::TransferRefused(_)]));
    });
}

#[test]
fn a_request_is_made_again_after_its_cast_and_no_other_is_taken_meanwhile() {
    admitted(false, |players, io, id| {
        let request = wire::Transfer::default();
        say(players, io, id, Body::Ready(wire::Ready { visit: 1 }));
        say(players, io, id, Body::Transfer(request));
        players.handle_order(io, IDENTITY, PlayerOrder::Cast(request, Duration::from_secs(3)));
        say(players, io, id, Body::Transfer(request));
        let last = sent(io, id).pop();
        assert!(matches!(last, Some(Sent::TransferRefused(why)) if why.reason() == Reason::Busy));
        io.now = players.due().unwrap();
        players.handle_timeout(io);
        assert_eq!(io.now, second(3));
        assert!(matches!(
            io.outbox.messages().make_contiguous(),
            [ToWorld::Request { has_cast: false, .. }, ToWorld::Request { has_cast: true, .. }]
        ));
    });
}

#[test]
fn a_leaving_player_is_in_no_scene_and_travels_on_dropped_if_its_stream_is_closed() {
    admitted(false, |players, io, id| {
        players.handle_order(io, IDENTITY, PlayerOrder::Depart(None));
        assert_eq!((players.handles().count(), io.scenes.counts()), (0, (1, 0)));
        assert!(
            players.handle_order(io, IDENTITY, PlayerOrder::Evict(Refusal::default())).is_none()
        );
        assert!(io.outbox.messages().is_empty());
        players.handle_close(io, id, Reason::RateLimited);
        let Some(ToWorld::Departed(handoff)) = io.outbox.messages().pop_front() else { panic!() };
        assert!(handoff.detached.is_none());
        assert_eq!(handoff.client.dropped, Some((second(15), Reason::RateLimited)));
    });
}

#[test]
fn a_dropped_player_exits_after_its_grace_which_a_stall_lengthens() {
    admitted(false, |players, io, id| {
        players.handle_close(io, id, Reason::Disconnected);
        players.postpone(Duration::from_secs(5));
        let present = [15, 20].map(|at| {
            io.now = second(at);
            players.handle_timeout(io);
            players.handles().count()
        });
        assert_eq!(present, [1, 0]);
        let messages = io.outbox.messages().make_contiguous();
        assert!(matches!(messages, [ToWorld::Exited { logged_out: false, .. }]));
    });
}
