//! What a client sent and when, and sending that again.
//!
//! Nothing here uses the protocol's crate to make or read a datagram, so that a change there cannot hide itself.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;
use tickshard_proto::SeatToken;

use crate::battle::{Battle, ROGUE};

/// A tape is played at half its speed, so that it never acknowledges what the server has yet to send.
const SLOWER: u64 = 2;
const HEADER: usize = 12;
const MAC: usize = 32;

/// Milliseconds, and bytes. A link's begins with its seat's token.
#[derive(Default)]
pub struct Tape(std::collections::VecDeque<(u64, Vec<u8>)>);

impl Tape {
    pub fn push(&mut self, at_ms: u64, bytes: &[u8]) {
        self.0.extend((!bytes.is_empty()).then(|| (at_ms, bytes.to_vec())));
    }

    pub fn take_due(&mut self, now_ms: u64) -> Option<Vec<u8>> {
        self.0.front().filter(|it| it.0 * SLOWER <= now_ms)?;
        self.0.pop_front().map(|it| it.1)
    }

    /// This one, and the one of this name from every release. `RECORD` names a new release's folder.
    pub fn and_released(self, name: &str) -> Vec<Self> {
        if let Some(folder) = std::env::var_os("RECORD") {
            let line =
                |(at, bytes): &(_, Vec<_>)| format!("{at} {}\n", BASE64_STANDARD.encode(bytes));
            std::fs::write(
                Path::new(&folder).join(name),
                String::from_iter(self.0.iter().map(line)),
            )
            .unwrap();
        }
        let folders = std::fs::read_dir("tests/released").unwrap().map(|it| it.unwrap().path());
        let read = |folder: PathBuf| {
            let text = std::fs::read_to_string(folder.join(name)).unwrap();
            let lines = text.lines().map(|line| line.split_once(' ').unwrap());
            Self(
                lines
                    .map(|(at, it)| (at.parse().unwrap(), BASE64_STANDARD.decode(it).unwrap()))
                    .collect(),
            )
        };
        let released = Vec::from_iter(folders.filter(|it| it.is_dir()).map(read));
        assert!(!released.is_empty());
        [self].into_iter().chain(released).collect()
    }

    /// Plays a link's tape into seat 0. The room, its secret and its cookie are new, so each datagram gets
    /// those and is signed or sealed again. All else stays as it was sent.
    pub fn into_seat(mut self) -> impl FnMut(&mut Battle, u64) {
        let old: SeatToken = String::from_utf8(self.take_due(0).unwrap()).unwrap().parse().unwrap();
        let (mut cookie, mut keys) = (None, None);
        move |battle, now_ms| {
            let new: SeatToken = battle.tokens[0].parse().unwrap();
            let [old_secret, secret] =
                [&old, &new].map(|it| hmac::Key::new(hmac::HMAC_SHA256, &it.secret.0));
            let answer = battle.sent_to(ROGUE).into_iter().find(|it| it[0] == 2);
            cookie = answer.map(|it| it[17..49].to_vec()).or(cookie.take());
            while let Some(was) = self.take_due(now_ms) {
                let mut sent = was.clone();
                sent[1] = new.address.shard;
                sent[2..10].copy_from_slice(&new.address.room.0.to_le_bytes());
                if was[0] == 3 {
                    sent[HEADER + 16..][..32]
                        .copy_from_slice(cookie.as_ref().expect("a cookie came"));
                    keys = Some([key_up(&old_secret, &was), key_up(&secret, &sent)]);
                }
                if was[0] == 4 {
                    reseal(keys.as_ref().unwrap(), &was, &mut sent);
                } else {
                    sent.truncate(was.len() - MAC);
                    sent.extend(hmac::sign(&secret, &sent).as_ref());
                }
                battle.send_datagram(ROGUE, sent);
            }
        }
    }
}

fn key_up(secret: &hmac::Key, echo: &[u8]) -> LessSafeKey {
    let key = hmac::sign(secret, &[b"tickshard 1 up", &echo[HEADER..][..48]].concat());
    LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, key.as_ref()).unwrap())
}

fn reseal([old, new]: &[LessSafeKey; 2], was: &[u8], sent: &mut [u8]) {
    let (clear, sealed) = sent.split_at_mut(HEADER + 4);
    let nonce = || Nonce::try_assume_unique_for_key(&[&clear[HEADER..], &[0; 8]].concat()).unwrap();
    let packet = old.open_in_place(nonce(), Aad::from(&was[..HEADER + 4]), sealed).unwrap();
    let (tag, length) = (
        new.seal_in_place_separate_tag(nonce(), Aad::from(&*clear), packet).unwrap(),
        packet.len(),
    );
    sealed[length..].copy_from_slice(tag.as_ref());
}
