//! An arena's named fields: who is sent them, what that costs, and what a bad value does.

use std::collections::BTreeMap;

use tickshard::rules::SeatId;
use tickshard::rules::arena::{Arena, EndReason, Field, Holder, Rotation, Spawn};
use tickshard::sim::{Impairment, Stage};
use tickshard_client::arena::{Event, Value};

use crate::battle::{Rogue, TUNNEL};
use crate::yard::{Yard, hero};
use crate::{ms, secs};

const ALIVE: Field<bool> = Field::named("alive");
const GOLD: Field<i64> = Field::named("gold").for_side();
const MANA: Field<f32> = Field::named("mana").precision(0.1).interpolated();
const LOOK: Field<Rotation> = Field::named("look").interpolated();
pub const NAME: Field<String> = Field::named("name");
const PORTRAIT: Field<Vec<u8>> = Field::named("portrait");
pub const BAG: Field<Vec<i32>> = Field::named("bag").for_owner();
const SKILLS: Field<BTreeMap<String, Vec<f32>>> = Field::named("skills");
const AMMO: Field = Field::owner(0);

const WAVE: Field = Field::named("wave");
const PLAN: Field<String> = Field::named("plan").for_side();
pub const HAND: Field<Vec<i32>> = Field::named("hand").for_owner();

pub fn declare(arena: &mut Arena) {
    arena.declare(1, &[&ALIVE, &GOLD, &MANA, &LOOK, &NAME, &PORTRAIT, &BAG, &SKILLS, &AMMO]);
    arena.declare_room(&[&WAVE, &PLAN, &HAND]);
}

fn yard() -> Yard {
    Yard::set_up("", &[0, 0, 1], declare)
}

pub fn text(text: &str) -> Option<Value> {
    Some(Value::Text(text.into()))
}

pub fn ints(items: impl IntoIterator<Item = i32>) -> Option<Value> {
    Some(Value::List(items.into_iter().map(Value::Int).collect()))
}

/// The sizes of the datagrams that a phone is sent while `span` passes.
fn sizes(yard: &mut Yard, phone: usize, span: std::time::Duration) -> Vec<usize> {
    let address = yard.arena_peers[phone].address;
    yard.sent_to(address);
    yard.pass(span);
    yard.sent_to(address).iter().map(Vec::len).collect()
}

#[test]
fn each_type_reaches_the_seats_that_it_is_for_and_a_new_process_too() {
    let mut yard = yard();
    yard.once(|arena| {
        arena.set(hero(0), ALIVE, true);
        arena.set(hero(0), GOLD, 1 << 40);
        arena.set(hero(0), MANA, 7.26);
        arena.set(hero(0), LOOK, Rotation::new([0.0, 1.0, 0.0, 1.0]));
        arena.set(hero(0), NAME, "Ådå".into());
        arena.set(hero(0), BAG, vec![4, 5]);
        arena.set(hero(0), SKILLS, [("fire".into(), vec![0.5])].into());
        arena.set(hero(0), AMMO, 9);
        assert_eq!((arena.get(hero(0), MANA), arena.get(hero(1), NAME)), (7.3, String::new()));
    });
    yard.pass(ms(200));
    yard.arena_peers[0].runs = false;
    let rejoined = yard.enter(0);
    while !yard.events(rejoined).contains(&Event::Arrived) {
        yard.pass(ms(1));
    }
    let skills = BTreeMap::from([("fire".into(), Value::List([Value::Float(0.5)].into()))]);
    for (phone, is_mate, is_owner) in
        [(0, true, true), (rejoined, true, true), (1, true, false), (2, false, false)]
    {
        let mut field = |name| yard.field(phone, hero(0), name);
        assert_eq!(field("alive"), Some(Value::Bool(true)));
        assert_eq!(field("mana"), Some(Value::Float(7.3)));
        assert_eq!(field("look"), Some(Value::Rotation(Rotation::new([0.0, 1.0, 0.0, 1.0]))));
        assert_eq!(field("name"), text("Ådå"));
        assert_eq!(field("portrait"), Some(Value::Bytes([].into())));
        assert_eq!(field("skills"), Some(Value::Map(skills.clone().into())));
        assert_eq!(field("gold"), is_mate.then_some(Value::Long(1 << 40)));
        assert_eq!(field("bag"), ints([4, 5]).filter(|_| is_owner));
        assert_eq!(field("nothing"), None);
        assert_eq!(yard.fighter(phone).latest(hero(0)).unwrap().fields[0], 9 * i32::from(is_owner));
    }
}

#[test]
fn the_room_has_fields_for_all_for_each_side_and_for_each_seat() {
    let mut yard = yard();
    let entities = yard.once(|arena| {
        arena.set(Holder::Room, WAVE, 3);
        arena.set(Holder::Side(0), PLAN, "rush".into());
        arena.set(SeatId(1), HAND, vec![7]);
        (arena.entities().count(), arena.near([0.0; 3], 1.0).len())
    });
    yard.pass(ms(200));
    let fields = |yard: &mut Yard, phone| {
        ["wave", "plan", "hand"].map(|name| yard.fighter(phone).room_field(name))
    };
    assert_eq!(fields(&mut yard, 0), [Some(Value::Int(3)), text("rush"), ints([])]);
    assert_eq!(fields(&mut yard, 1), [Some(Value::Int(3)), text("rush"), ints([7])]);
    assert_eq!(fields(&mut yard, 2), [Some(Value::Int(3)), text(""), ints([])]);
    assert_eq!((entities, yard.fighter(1).entities().count()), ((3, 1), 3));
}

#[test]
fn a_client_hears_of_each_change_and_again_when_an_entity_comes_back_into_view() {
    let mut yard = yard();
    let changes = |yard: &mut Yard| {
        yard.pass(ms(600));
        let change = |event| match event {
            Event::Changed { entity, field, value, .. } => Some((entity, field, Some(value))),
            _ => None,
        };
        let mut changes = Vec::from_iter(yard.events(2).into_iter().filter_map(change));
        changes.sort_by(|a, b| a.1.cmp(&b.1));
        changes
    };
    yard.once(|arena| {
        arena.set(hero(0), NAME, "Ada".into());
        arena.set(hero(0), ALIVE, true);
        arena.set(hero(0), BAG, vec![1]);
        arena.set(Holder::Room, WAVE, 1);
    });
    let alive = (Some(hero(0)), "alive".to_string(), Some(Value::Bool(true)));
    let name = |name| (Some(hero(0)), "name".to_string(), text(name));
    assert_eq!(
        changes(&mut yard),
        [alive.clone(), name("Ada"), (None, "wave".into(), Some(Value::Int(1)))]
    );
    yard.once(|arena| arena.set(hero(0), NAME, "Ada".into()));
    assert_eq!(changes(&mut yard), []);

    yard.once(|arena| arena.teleport(hero(0), [900.0, 0.0, 0.0]));
    yard.once(|arena| arena.set(hero(0), NAME, "Eve".into()));
    assert_eq!(changes(&mut yard), []);
    yard.once(|arena| arena.teleport(hero(0), [0.0; 3]));
    assert_eq!(changes(&mut yard), [alive, name("Eve")]);
}

#[test]
fn a_float_that_says_so_is_interpolated_as_the_position_is() {
    let mut yard = yard();
    yard.always(|arena| {
        let z = arena.entity(hero(0)).unwrap().position()[2] + 0.1;
        arena.move_to(hero(0), [0.0, 0.0, z]);
        arena.set(hero(0), MANA, 10.0 * z);
    });
    yard.pass(ms(500));
    let mut between_ticks = 0;
    for _ in 0..50 {
        yard.pass(ms(4));
        let shown = yard.shown(2, hero(0)).unwrap();
        let mana = yard.fighter(2).field(&shown, "mana").unwrap().as_float().unwrap();
        assert!((mana - 10.0 * f64::from(shown.position[2])).abs() < 0.01);
        between_ticks += u32::from(mana.fract() != 0.0);
    }
    assert!(between_ticks > 40);
}

#[test]
fn a_value_of_many_datagrams_arrives_whole_through_loss() {
    let mut yard = yard();
    yard.arena_peers[2].impair(Impairment { loss: 0.2, delay: ms(40), ..Default::default() });
    let portrait = Vec::from_iter((0..60_000_u32).map(|at| (at % 251) as u8));
    let expected = [Value::Bytes([].into()), Value::Bytes(portrait[..].into())];
    yard.once(|arena| arena.set(hero(0), PORTRAIT, portrait));
    for _ in 0..200 {
        yard.pass(ms(20));
        assert!(expected.contains(&yard.field(2, hero(0), "portrait").unwrap()));
    }
    assert_eq!(yard.field(2, hero(0), "portrait").as_ref(), expected.last());
}

#[test]
fn a_change_in_a_long_list_costs_a_few_bytes() {
    let mut yard = yard();
    yard.once(|arena| arena.set(hero(0), BAG, (0..5000).collect()));
    yard.pass(secs(1));
    let idle: usize = sizes(&mut yard, 0, secs(1)).iter().sum();
    yard.always(|arena| {
        let turn_over = |bag: &mut Vec<i32>| (bag.push(bag[4999] + 1), bag.remove(0));
        arena.update(hero(0), BAG, turn_over).unwrap();
    });
    let busy: usize = sizes(&mut yard, 0, secs(1)).iter().sum();
    assert!(busy - idle < 30 * 50, "{busy} bytes against {idle}");
    let Some(Value::List(bag)) = yard.field(0, hero(0), "bag") else { panic!() };
    let first = bag[0].as_int().unwrap() as i32;
    assert!(first > 25 && Some(Value::List(bag)) == ints(first..first + 5000));
}

#[test]
fn private_changes_do_not_show_in_the_size_or_the_time_of_anothers_datagrams() {
    let enemys_datagrams = |has_secrets: bool| {
        let (mut yard, mut count) = (yard(), 0);
        yard.always(move |arena| {
            count += 1;
            arena.set(hero(0), NAME, (count / 7).to_string());
            if has_secrets {
                arena.set(hero(0), BAG, (0..count * 10).collect());
                arena.set(hero(0), GOLD, count.into());
                arena.set(hero(0), AMMO, count);
                arena.set(Holder::Side(0), PLAN, count.to_string());
                arena.set(SeatId(1), HAND, vec![count]);
            }
        });
        Vec::from_iter((0..500).map(|_| sizes(&mut yard, 2, ms(4))))
    };
    assert_eq!(enemys_datagrams(true), enemys_datagrams(false));
}

#[test]
fn a_client_that_falls_behind_skips_to_the_present_values() {
    let (mut yard, mut count) = (yard(), 0_u8);
    yard.always(move |arena| {
        count = (count + 1).min(100);
        arena.set(hero(0), PORTRAIT, vec![count; 50_000]);
        arena.set(hero(1), NAME, count.to_string());
    });
    yard.arena_peers[2].down.impairment = TUNNEL;
    yard.pass(secs(4));
    yard.arena_peers[2].down.impairment = Impairment::default();
    yard.pass(secs(2));
    assert_eq!(yard.field(2, hero(0), "portrait"), Some(Value::Bytes([100; 50_000].into())));
    assert_eq!((yard.field(2, hero(1), "name"), yard.link_end(2)), (text("100"), None));
}

#[test]
fn a_bad_value_is_refused_by_name_and_the_room_plays_on() {
    let mut yard = yard();
    let errors = yard.once(|arena| {
        arena.set(hero(0), NAME, "Ada".into());
        let crate_of_nothing = arena.spawn(Spawn::new(2, [0.0; 3]));
        [
            arena.update(hero(0), NAME, |name| *name = "x".repeat(70_000)),
            arena.update(hero(0), Field::<i32>::named("name"), |name| *name = 1),
            arena.update(hero(0), Field::<Vec<i32>>::named("bag"), |bag| bag.push(1)),
            arena.update(hero(0), MANA, |mana| *mana = f32::NAN),
            arena.update(hero(0), Field::public(1), |number| *number = 1),
            arena.update(crate_of_nothing, NAME, |name| name.push('x')),
            arena.update(Holder::Room, PLAN, |plan| plan.push('x')),
        ]
        .map(|outcome| outcome.unwrap_err().to_string())
    });
    let expected = [
        "`name` of entity 1: its fields would have 70008 bytes",
        "`name` of entity 1: it was declared as Text, not Int",
        "`bag` of entity 1: it was declared with another audience",
        "`mana` of entity 1: a float is not finite",
        "`1` of entity 1: `mana` has its place",
        "its kind 2 was not declared with it",
        "`plan` of the room: the room holds the fields for all",
    ];
    errors.iter().zip(expected).for_each(|(error, part)| assert!(error.contains(part), "{error}"));

    yard.once(|arena| arena.set(hero(0), MANA, f32::INFINITY));
    yard.pass(ms(200));
    assert!(yard.details.iter().any(|line| line.contains("cannot set the field `mana`")));
    assert_eq!((yard.field(2, hero(0), "name"), yard.stage()), (text("Ada"), Some(Stage::Running)));
}

#[test]
fn a_client_from_before_named_fields_is_told_why_it_cannot_play() {
    let mut yard = yard();
    let mut old = Rogue::join(&mut yard, 2);
    assert_eq!(old.exchange(&mut yard), Some(EndReason::UnsupportedVersion));
    assert!(
        old.heard.iter().any(|status| String::from_utf8_lossy(status).contains("named fields"))
    );
    assert_eq!((old.snapshots.len(), yard.link_end(2)), (0, None));
}

#[test]
fn a_replay_checks_the_values_too() {
    for is_changed_behind_its_back in [false, true] {
        let mut yard = yard();
        if is_changed_behind_its_back {
            yard.once(|arena| arena.set(SeatId(0), HAND, vec![1]));
        }
        let id = yard.id;
        yard.backend().cancel_room(id, "");
        yard.pass(secs(1));
        assert_eq!(yard.rerun().failure.is_some(), is_changed_behind_its_back);
    }
}
