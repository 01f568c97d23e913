//! A lockstep room whose type names the game itself, in Rust or as a script.

use std::sync::Arc;

use tickshard::Config;
use tickshard::rules::Rules;
use tickshard::rules::lockstep::{Frame, FrameEvent, Match, Presence, Referee};
use tickshard::sim::{RefereeRerun, Sim};
use tickshard_client::lockstep::{Agreement, EndReason};

use crate::battle::Battle;
use crate::game::Game;
use crate::{ms, secs};

/// The first seat to send the kind 9 wins, and the kind 13 breaks the game. Leaving loses.
struct Race;

impl Referee for Race {
    fn frame(&mut self, game: &mut Match, frame: &Frame) {
        for event in &frame.events {
            if let FrameEvent::Presence { seat, presence: Presence::Left, .. } = event {
                game.finish((1 - seat.0).to_string().as_bytes());
            }
        }
        assert!(frame.inputs().all(|input| input.kind != 13));
        frame
            .inputs()
            .filter(|input| input.kind == 9)
            .for_each(|input| game.finish(input.sender.to_string().as_bytes()));
    }

    fn checksum(&mut self, game: &mut Match) -> Option<u64> {
        Some(game.seats().len() as u64)
    }
}

const RACE: &str = "export default defineLockstep({
  start: ({ seats }) => ({ seats: seats.length }),
  frame(game, { events, inputs }) {
    for (const { type, seat, presence } of events) if (type === 'presence' && presence === 'left') game.winner ??= 1 - seat;
    for (const { kind, sender } of inputs) {
      if (kind === 13) throw new Error('unlucky');
      if (kind === 9) game.winner ??= sender;
    }
  },
  checksum: (game) => game.seats,
  result: (game) => game.winner,
});";

fn rules() -> Rules {
    Rules::default().lockstep("race", "1", |_| Race)
}

/// One running room of each sort.
fn battles() -> [Battle; 2] {
    let game = Game::new("[rooms.race]\nscript = 'race.ts'\nhistory_kib = 512");
    let in_rust = Config::from_toml("[rooms.race]\nhistory_kib = 512").unwrap();
    [in_rust, game.write("race.ts", RACE).config()].map(|config| {
        let mut battle =
            Battle::on(Sim::with_rules(&config, rules(), Arc::default()), "race", &[0, 1]);
        (0..2).for_each(|seat| _ = battle.join_ready(seat));
        battle.advance(ms(300));
        battle
    })
}

fn verdict(battle: &Battle) -> (Agreement, &[u8], &[u32]) {
    let verdict = battle.result().verdict.as_ref().unwrap();
    (verdict.agreement(), &verdict.result, &verdict.dissenters)
}

fn rerun(battle: &Battle, rules: &Rules) -> RefereeRerun {
    RefereeRerun::of(&std::fs::read(battle.disk.path(battle.id)).unwrap(), rules).unwrap()
}

#[test]
fn the_verdict_is_ruled_whatever_the_loser_reports_and_one_against_one_the_wrong_checksum_is_known()
{
    for mut battle in battles() {
        (0..2).for_each(|phone| battle.lockstep_peers[phone].takes_frames = false);
        for _ in 0..40 {
            for (phone, checksum) in [(0, 2), (1, 666)] {
                while let Some(frame) = battle.client(phone).next_frame() {
                    frame.checked.then(|| battle.client(phone).report_checksum(checksum));
                }
            }
            battle.advance(ms(50));
        }
        (0..2).for_each(|phone| battle.lockstep_peers[phone].takes_frames = true);
        battle.client(1).report_end(b"1").unwrap();
        battle.advance(secs(45));
        battle.client(0).send_input(9, &[]).unwrap();
        battle.advance(secs(1));

        assert_eq!(verdict(&battle), (Agreement::Ruled, &b"0"[..], &[1][..]));
        assert_eq!([0, 1].map(|seat| battle.result().seats[seat].desynced), [false, true]);
        let last = battle.frame_events(0).pop().unwrap().1;
        assert!(matches!(last, FrameEvent::Verdict { agreement: Agreement::Ruled, .. }));
        let again = rerun(&battle, &rules());
        assert_eq!((again.result.as_deref(), again.failure), (Some(&b"0"[..]), None));
    }
}

#[test]
fn the_referee_sees_the_last_players_go() {
    for mut battle in battles() {
        (0..2).for_each(|phone| battle.client(phone).leave().unwrap());
        battle.advance(secs(2));
        assert_eq!(verdict(&battle), (Agreement::Ruled, &b"1"[..], &[][..]));
        assert_eq!(rerun(&battle, &rules()).failure, None);
    }
}

#[test]
fn a_referee_that_fails_aborts_its_room_and_only_a_script_needs_no_rules_to_show_why() {
    for (mut battle, without_rules) in
        battles().into_iter().zip(["lacks version \"1\"", "Error: unlucky"])
    {
        battle.client(0).send_input(13, &[]).unwrap();
        battle.advance(secs(2));
        assert_eq!(battle.result().end.reason(), EndReason::RulesFailed);
        assert!(rerun(&battle, &Rules::default()).failure.unwrap().contains(without_rules));
    }
}

#[test]
fn a_client_rejoins_from_a_replay_that_has_the_referee_in_it() {
    for mut battle in battles() {
        battle.outgrow_history();
        let again = battle.join_ready(1);
        battle.advance(secs(10));
        battle.assert_same_frames(0, again);
    }
}
