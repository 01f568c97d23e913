//! Every room leaves a file that plays as it did, as far as that file is whole, until it is removed.

use prost::Message;
use tickshard_client::Time;
use tickshard_client::lockstep::{BadReplay, EndReason, Event, Frame, LockstepClient};
use tickshard_proto::replay::{Cursor, Writer};
use tickshard_proto::wire::RoomRecord;
use tickshard_proto::wire::{self, room_record::Body};

use crate::battle::Battle;
use crate::{ms, secs};

fn play(file: &[u8]) -> (Vec<Frame>, EndReason, String) {
    let (mut client, mut frames) = (LockstepClient::replay(file.into()).unwrap(), Vec::new());
    loop {
        if let Some(Event::Ended { reason, detail, .. }) = client.next_event() {
            return (frames, reason, detail);
        }
        frames.extend(client.next_frame());
    }
}

/// A finished battle of a second, and its file.
fn finished() -> (Battle, Vec<u8>) {
    let mut battle = Battle::running("", &[0, 1]);
    battle.play(&[0, 1], 0..20);
    (0..2).for_each(|phone| battle.client(phone).report_end(b"draw").unwrap());
    battle.advance(ms(300));
    let file = std::fs::read(battle.disk.path(battle.id)).unwrap();
    (battle, file)
}

#[test]
fn a_replay_gives_the_frames_that_the_players_had_at_their_pace() {
    let (battle, file) = finished();
    let (frames, reason, _) = play(&file);
    assert_eq!((&frames, reason), (&battle.lockstep_peers[0].frames, EndReason::Finished));

    let mut client = LockstepClient::replay(file).unwrap();
    assert!(matches!(client.next_event(), Some(Event::Joined { room, .. }) if room == battle.id));
    let mut run = |millis| {
        let count = client.frames_to_run(Time::ZERO + ms(millis));
        (0..count).for_each(|_| _ = client.next_frame().unwrap());
        count
    };
    // The last call comes after a pause.
    assert_eq!([0, 20, 40, 240, 9000].map(&mut run), [1, 0, 1, 6, 7]);
}

#[test]
fn cut_or_changed_at_any_byte_it_gives_every_whole_frame_before_that_and_says_where() {
    let (battle, file) = finished();
    let mut cursor = Cursor::open(&file).unwrap();
    let first = cursor.offset();
    let records = Vec::from_iter(std::iter::from_fn(|| {
        let record = RoomRecord::decode(cursor.next(&file).ok()?.body).unwrap();
        Some((cursor.offset(), matches!(record.body, Some(Body::Frame(_)))))
    }));
    let ends = Vec::from_iter(records.iter().map(|&(end, _)| end));
    let frames_in =
        |whole: usize| records[..whole].iter().filter(|(_, is_frame)| *is_frame).count();
    for byte in first..file.len() {
        let whole = ends.partition_point(|&end| end <= byte);
        let sound = if whole == 0 { first } else { ends[whole - 1] };
        let [mut changed, mut zeroed] = [file.clone(), file.clone()];
        changed[byte] ^= 1 << (byte % 8);
        zeroed[sound..].fill(0);
        for damaged in [&file[..byte], &changed, &zeroed] {
            let (frames, reason, detail) = play(damaged);
            assert_eq!(frames, battle.lockstep_peers[0].frames[..frames_in(whole)]);
            assert!(
                reason == EndReason::Damaged && detail.ends_with(&format!(" at byte {sound}")),
                "{detail}"
            );
        }
    }
    let fourth = (0..).find(|&record| frames_in(record + 1) == 4).unwrap();
    let without_a_frame = [&file[..ends[fourth - 1]], &file[ends[fourth]..]].concat();
    assert_eq!(play(&without_a_frame).0.len(), 3);
}

#[test]
fn another_file_or_a_later_format_is_refused() {
    let error = |file: &[u8]| LockstepClient::replay(file.into()).err();
    assert_eq!(error(b"time,id,x,z\n0,1,2,3"), Some(BadReplay::NotAReplay));
    assert_eq!(error(b"TKREPLAY\x02\0\0\0"), Some(BadReplay::Version(2)));
}

#[test]
fn a_running_rooms_file_is_at_most_a_second_behind_and_a_short_hang_of_the_disk_loses_nothing() {
    let mut battle = Battle::running("", &[0]);
    battle.disk.hangs_until = battle.now + secs(20);
    battle.play(&[0], 0..700);
    let (frames, ..) = play(&std::fs::read(battle.disk.path(battle.id)).unwrap());
    assert!(
        battle.lockstep_peers[0].frames.starts_with(&frames)
            && battle.frames(0).len() - frames.len() <= 30
    );
}

#[test]
fn a_crash_at_any_moment_leaves_every_frame_that_a_client_has_even_while_the_disk_hangs() {
    let mut battle = Battle::running("", &[0, 1]);
    battle.disk.keep_wal();
    battle.advance(ms(1100));
    battle.disk.hangs_until = battle.now + secs(2);
    for kind in 0..100 {
        battle.play(&[0, 1], kind..kind + 1);
        let (frames, reason, _) = play(&battle.disk.replay_after_a_crash(battle.id).unwrap());
        assert!(frames.starts_with(&battle.lockstep_peers[0].frames), "after input {kind}");
        assert_eq!(reason, EndReason::Crashed);
    }
}

#[test]
fn a_disk_that_hangs_is_handed_a_piece_a_second_and_at_its_backlog_no_more() {
    let mut battle = Battle::running("", &[0]);
    battle.disk.hangs_until = battle.now + secs(300);
    let mut waiting_after = |seconds| {
        battle.advance(secs(seconds));
        battle.drivers.iter_mut().map(|it| it.shard.poll_replays().len()).sum::<usize>()
    };
    assert_eq!([10, 280, 20].map(&mut waiting_after), [10, 256, 0]);
    let (frames, ..) = play(&std::fs::read(battle.disk.path(battle.id)).unwrap());
    assert!(battle.frames(0).len() - frames.len() <= 30);
}

#[test]
fn the_file_has_every_frame_before_the_result_is_stored() {
    let mut battle = Battle::running("", &[0]);
    battle.store.hangs_until = battle.now + secs(3);
    battle.client(0).report_end(b"won").unwrap();
    battle.advance(ms(200));
    assert_eq!(
        play(&std::fs::read(battle.disk.path(battle.id)).unwrap()).0,
        battle.lockstep_peers[0].frames
    );
}

#[test]
fn a_result_carries_the_very_frame_that_its_players_get_last() {
    let (battle, file) = finished();
    let mut cursor = Cursor::open(&file).unwrap();
    let records = std::iter::from_fn(|| cursor.next(&file).ok());
    let mut records: Vec<wire::RoomRecord> =
        records.map(|record| prost::Message::decode(record.body).unwrap()).collect();
    assert!(matches!(records.pop().unwrap().body, Some(Body::End(_))));
    assert_eq!(battle.result().last_record, records.pop());
}

#[test]
fn replays_of_ended_rooms_go_by_total_size_oldest_first_and_by_age() {
    let mut battle = Battle::running("[replays]\ntotal_mib = 1\nkeep_days = 2", &[0]);
    let ended = [(); 3].map(|()| {
        let (id, _) = battle.create_room("test", &[0]);
        battle.backend().cancel_room(id, "");
        battle.advance(ms(100));
        id
    });
    let kept = |battle: &Battle| {
        [ended[0], ended[1], ended[2], battle.id].map(|id| battle.disk.path(id).exists())
    };
    assert_eq!(kept(&battle), [true; 4]);
    while kept(&battle)[0] {
        battle.client(0).send_input(1, &[0; 100]).unwrap();
        battle.advance(ms(32));
    }
    assert!(kept(&battle)[2] && battle.disk.path(battle.id).metadata().unwrap().len() > 1_000_000);

    battle.since_1970 += secs(2 * 86_400);
    battle.turn();
    assert_eq!(kept(&battle), [false, false, false, true]);
}

#[test]
fn a_record_that_has_its_checksum_and_makes_no_sense_is_damage_too() {
    let roster = || {
        Body::Roster(wire::Roster {
            frame_hz: 30,
            check_every: 1,
            seats: vec![Default::default()],
            ..Default::default()
        })
    };
    let frame = |inputs: &'static [u8]| {
        Body::Frame(wire::Frame { inputs: inputs.into(), ..Default::default() })
    };
    let end = || Body::End(Default::default());
    for (sound, wrong) in [
        (vec![], end()),
        (vec![roster()], roster()),
        (vec![roster(), frame(&[0, 1, 0])], frame(&[5, 1, 0])),
        (vec![roster()], frame(&[0x80, 10, 1, 0])),
        (vec![roster(), end()], frame(&[])),
    ] {
        let mut file = Vec::new();
        let mut writer = Writer::begin(&mut file);
        let mut byte = 0;
        for body in sound.into_iter().chain([wrong]) {
            byte = file.len();
            writer.put(
                &prost::Message::encode_length_delimited_to_vec(&wire::RoomRecord {
                    body: Some(body),
                }),
                &mut file,
            );
        }
        assert_eq!(play(&file).2, format!("the replay is damaged at byte {byte}"));
    }
}
