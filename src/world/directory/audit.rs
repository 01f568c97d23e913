//! The directory's invariants, which the simulator checks as it goes.

use tickshard_proto::InstanceId;

use super::instances::Instances;
use super::sessions::{Session, Sessions};
use crate::messages::Identity;

/// Checks that every place belongs to a player who is in that instance or bound for it, that every
/// such player has its place, and that no instance is over its capacity.
pub fn audit(sessions: &Sessions, instances: &Instances) -> Result<(), String> {
    let needs = |session: &Session| [session.place.instance, session.destination().instance];
    let mut places = 0;
    for open in instances.after(InstanceId(0)) {
        let id = open.instance.id;
        if open.places.len() > open.settings.capacity as usize {
            return Err(format!("instance {id} is over its capacity"));
        }
        for &player in &open.places {
            let holder = sessions.get(Identity { zone: open.instance.zone, player });
            if !holder.is_some_and(|session| needs(session).contains(&id)) {
                return Err(format!(
                    "instance {id} keeps a place for player {player}, who has no use for it"
                ));
            }
        }
        places += open.places.len();
    }
    let needed = sessions.iter().map(|(_, session)| match needs(session) {
        [here, there] if here == there => 1,
        _ => 2,
    });
    if places == needed.sum::<usize>() { Ok(()) } else { Err("a player has no place".into()) }
}
