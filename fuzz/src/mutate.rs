//! Mutations that keep a script's steps and a protobuf's lengths whole, and that favour extreme numbers.
//! A run of the whole server is too slow for libFuzzer to come upon those by chance.

use fastrand::Rng;
use prost::encoding::{decode_varint, encode_varint};

use crate::script::{Script, delimited};

const FLOATS: [f32; 8] = [f32::NAN, f32::INFINITY, f32::MIN, f32::MAX, 1e5, -1e5, 1e-40, 0.0];
const NUMERALS: [&str; 14] = [
    "",
    "0",
    "-1",
    "0.001",
    "1,000",
    "1.000,5",
    "100000",
    "-100000",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "1e308",
    "nan",
    "inf",
];

/// libFuzzer's own: it takes a buffer, how much of it is used, and how much may be, and returns how much is.
type Usual = fn(&mut [u8], usize, usize) -> usize;

pub fn mutate(
    data: &mut [u8],
    size: usize,
    most: usize,
    seed: u32,
    seeds: &[Script],
    usual: Usual,
) -> usize {
    let (random, Script(mut steps)) =
        (&mut Rng::with_seed(seed.into()), Script::read(&data[..size]));
    if steps.is_empty() || random.u8(..5) == 0 {
        return usual(data, size, most);
    }
    let [at, to] = [(); 2].map(|()| random.usize(..steps.len()));
    match random.u8(..12) {
        0 => _ = steps.remove(at),
        1 => steps.insert(to, steps[at].clone()),
        2 => steps.swap(at, to),
        3 => {
            let from = &seeds[random.usize(..seeds.len())].0;
            steps.insert(to + 1, from[random.usize(..from.len())].clone());
        }
        _ => change(&mut steps[at].1, random, usual),
    }
    let script = Script(steps).write();
    let len = script.len().min(most);
    data[..len].copy_from_slice(&script[..len]);
    len
}

fn change(bytes: &mut Vec<u8>, random: &mut Rng, usual: Usual) {
    let Some(mut fields) = fields(bytes).filter(|it| !it.is_empty() && random.u8(..8) > 0) else {
        return change_plain(bytes, random, usual);
    };
    let at = random.usize(..fields.len());
    match (random.u8(..12), fields[at].0 & 7) {
        (0, _) => _ = fields.remove(at),
        (1, _) => fields.push(fields[at].clone()),
        (2, _) => fields.push((random.u64(1..16) << 3, extreme(random))),
        (_, 0) => fields[at].1 = extreme(random),
        (_, 2) => change(&mut fields[at].1, random, usual),
        (..8, 5) => fields[at].1 = random.choice(FLOATS).unwrap().to_le_bytes().into(),
        (..8, _) => fields[at].1.fill(0xff),
        _ => random.fill(&mut fields[at].1),
    }
    bytes.clear();
    for (key, value) in fields {
        encode_varint(key, bytes);
        bytes.extend(if key & 7 == 2 { delimited(&value) } else { value });
    }
}

/// Packed numbers, or text.
fn change_plain(bytes: &mut Vec<u8>, random: &mut Rng, usual: Usual) {
    let (len, at) = (bytes.len(), random.usize(..=bytes.len()));
    let run = |from: usize, test: fn(&u8) -> bool| {
        from + bytes[from..].iter().take_while(|byte| test(byte)).count()
    };
    match random.u8(..32) {
        0 if len > 0 => *bytes = bytes.repeat(random.usize(1..=1 + 5000 / len)),
        1..12 if len > 8 && str::from_utf8(bytes).is_ok() => {
            let start = run(at, |byte| !byte.is_ascii_digit());
            let end = run(start, |byte| byte.is_ascii_digit() || *byte == b'.');
            bytes.splice(start..end, random.choice(NUMERALS).unwrap().bytes());
        }
        1..12 => {
            let end = len.min(run(at, |&byte| byte >= 0x80) + 1);
            bytes.splice(at..end, extreme(random));
        }
        _ => {
            bytes.resize(len + 32, 0);
            let len = usual(bytes, len, len + 32);
            bytes.truncate(len);
        }
    }
}

/// The keys and values of a protobuf message, if it is one.
fn fields(mut bytes: &[u8]) -> Option<Vec<(u64, Vec<u8>)>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = decode_varint(&mut bytes).ok().filter(|key| (1..32).contains(&(key >> 3)))?;
        let len = match key & 7 {
            0 => bytes.iter().position(|&byte| byte < 0x80)? + 1,
            1 => 8,
            2 => decode_varint(&mut bytes).ok()? as usize,
            5 => 4,
            _ => return None,
        };
        fields.push((key, bytes.split_off(..len)?.into()));
    }
    Some(fields)
}

/// A varint that is small, or next to a power of two.
fn extreme(random: &mut Rng) -> Vec<u8> {
    let value = match random.choice([0, 0, 0, 6, 7, 8, 10, 16, 24, 31, 32, 32, 63, 64, 64]).unwrap()
    {
        0 => random.u64(..12),
        bits => ((1_u128 << bits) - random.u128(..3)) as u64,
    };
    let mut varint = Vec::new();
    encode_varint(value, &mut varint);
    varint
}
