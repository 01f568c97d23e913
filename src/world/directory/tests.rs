use std::time::Duration;

use tickshard_proto::{InstanceId, PlayerId};

use super::*;
use crate::messages::ToShard;
use crate::world::fixture::{FIELD, config, context, player};

/// Holds a place in the field, which has two lines of two places each. Returns the line.
fn hold(instances: &mut Instances, cx: &mut Context, id: u64) -> Result<u32, Reason> {
    let (zone, players) = (player(id).zone, &[PlayerId(id)]);
    let found = instances.find(&cx.shards, (zone, FIELD), &Selector::AnyLine(Vec::new()), players);
    let vacancy = found.map_err(|error| tickshard_proto::wire::Refusal::from(error).reason())?;
    let held = instances.hold(&mut cx.shards, zone, vacancy, players, false).unwrap();
    Ok(instances[held].instance.line)
}

#[test]
fn a_line_is_filled_before_the_next_is_opened() {
    let (cx, instances) = (&mut context(), &mut Instances::new(config().tables));
    let lines = [1, 2, 3, 4, 5].map(|id| hold(instances, cx, id));
    assert_eq!(lines, [Ok(1), Ok(1), Ok(2), Ok(2), Err(Reason::Full)]);
}

#[test]
fn an_empty_line_ends_after_its_grace_unless_somebody_comes() {
    let (cx, instances) = (&mut context(), &mut Instances::new(config().tables));
    let (line, start) = (InstanceId(1), cx.now);
    let at = |seconds| start + Duration::from_secs(seconds);
    for (id, leaves_at) in [(1, 0), (2, 9)] {
        hold(instances, cx, id).unwrap();
        instances.free(at(leaves_at), line, PlayerId(id));
    }
    instances.handle_timeout(at(18), &mut cx.shards);
    assert!(instances.get(line).is_ok());

    instances.handle_timeout(at(19), &mut cx.shards);
    assert!(matches!(cx.shards.orders(0).back(), Some(ToShard::CloseScene(id)) if *id == line));
    assert!(instances.get(line).is_err());
}

#[test]
fn a_closing_line_takes_nobody_and_its_number_means_a_new_copy() {
    let (cx, instances) = (&mut context(), &mut Instances::new(config().tables));
    hold(instances, cx, 1).unwrap();
    instances.close(cx.now, InstanceId(1));
    assert_eq!(hold(instances, cx, 2), Ok(1));
    assert_eq!(
        instances.after(InstanceId(0)).map(|open| open.places.len()).collect::<Vec<_>>(),
        [1, 1]
    );
}
