use client_message::Body;
use tickshard_proto::framing;

use super::*;
use crate::shard::fixtures::{peer, second, streams};

fn batch(bodies: impl IntoIterator<Item = Body>) -> Vec<u8> {
    let messages = bodies.into_iter().map(|body| wire::ClientMessage { body: Some(body) });
    let mut bytes = framing::opening();
    framing::put(&mut bytes, &wire::ClientBatch { messages: messages.collect() });
    bytes
}

fn releases(streams: &mut Streams) -> Vec<StreamId> {
    let mut ids = Vec::new();
    streams.poll_releases(&mut ids);
    ids
}

#[test]
fn what_follows_a_login_in_its_batch_is_read_in_order_where_the_stream_arrives() {
    let ((mut streams, mut outbox), now) = (streams(), Time::ZERO);
    let outbox = &mut outbox;
    let id = streams.accept(now, peer(), Box::new(()), outbox);
    let bytes = batch([Body::Login(Default::default()), Body::Received(1), Body::Received(2)]);
    assert_eq!(streams.receive(now, id, &bytes), Ok(true));
    assert!(streams.read(now, id, outbox).is_none());
    assert_eq!(releases(&mut streams), [id]);

    let Some((stream, DetachReason::Login(_))) = streams.remove(id) else { panic!("no login") };
    let detached = DetachedStream { stream, socket: Box::new(()) };
    let id = streams.adopt(detached, StreamState::Link(RoomId(1), SeatId(0)));
    for number in [1, 2] {
        let event = streams.read(now, id, outbox);
        assert!(
            matches!(event, Some(StreamEvent::Link(_, body)) if body == Body::Received(number))
        );
    }
    assert!(streams.read(now, id, outbox).is_none());
}

#[test]
fn the_rest_of_a_closed_streams_batch_does_not_reach_the_next_stream() {
    let ((mut streams, mut outbox), now) = (streams(), Time::ZERO);
    let [bad, next] = [(); 2].map(|()| streams.accept(now, peer(), Box::new(()), &mut outbox));
    streams
        .receive(now, bad, &batch([Body::Received(1), Body::Login(Default::default())]))
        .unwrap();
    let Some(StreamEvent::Failed(refusal)) = streams.read(now, bad, &mut outbox) else { panic!() };
    assert_eq!(refusal.reason(), Reason::Malformed);
    streams.close(now, bad, refusal, &mut outbox);
    assert!([bad, next].into_iter().all(|id| streams.read(now, id, &mut outbox).is_none()));
    assert!(matches!(streams.state(next), StreamState::LoggingIn { .. }));
}

#[test]
fn a_stall_postpones_the_login_time_out_and_a_closed_stream_is_released_once() {
    let (mut streams, mut outbox) = streams();
    let id = streams.accept(Time::ZERO, peer(), Box::new(()), &mut outbox);
    streams.check(Time::ZERO, id).unwrap();
    streams.postpone(second(4), Duration::from_secs(3));
    assert_eq!((streams.next_expired(second(5)), streams.check(second(5), id)), (Some(id), Ok(())));
    assert_eq!(streams.due(), Some(second(8)));
    let refusal = streams.check(second(8), id).unwrap_err();
    assert_eq!(refusal.reason(), Reason::TimedOut);
    streams.close(second(8), id, refusal, &mut outbox);
    (0..2).for_each(|_| streams.check(second(8), id).unwrap());
    assert_eq!(releases(&mut streams), [id]);
}

#[test]
fn an_address_over_its_limit_of_pending_streams_is_refused_until_one_has_gone() {
    let (mut streams, mut outbox) = streams();
    let mut accept =
        |streams: &mut Streams| streams.accept(Time::ZERO, peer(), Box::new(()), &mut outbox);
    let [first, _, third] = [(); 3].map(|()| accept(&mut streams));
    assert_eq!(releases(&mut streams), [third]);
    assert!(streams.remove(first).is_none() && streams.remove(third).is_none());
    accept(&mut streams);
    assert_eq!(releases(&mut streams), []);
}

#[test]
fn a_full_socket_is_written_to_by_its_timer_and_not_at_every_send() {
    let ((mut streams, mut outbox), mut writes) = (streams(), Vec::new());
    let id = streams.accept(Time::ZERO, peer(), Box::new(()), &mut outbox);
    let arrived = || server_message::Body::Arrived(Default::default());
    (0..2).for_each(|_| streams.send(id, arrived()));
    streams.poll_writes(&mut writes);
    assert_eq!(writes, [id]);
    assert!(streams.wrote(Time::ZERO, id, 0));
    streams.send(id, arrived());
    assert!(!streams.has_output());
    let due = streams.due().unwrap();
    assert_eq!((streams.next_expired(due), streams.check(due, id)), (Some(id), Ok(())));
    assert!(streams.has_output());
}
