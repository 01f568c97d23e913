//! Where to draw those who are in view.

use tickshard_client::scene as client;

use super::Scene;
use super::payloads::Who;
use super::types::who_of;
use crate::call::{Status, act, give, invalid};
use crate::values::{Bool, Position};

/// Where to draw someone in view. It glides from move to move and walks its path, a little in the past.
#[repr(C)]
pub struct ScenePose {
    /// Whose it is.
    who: Who,
    /// Where to draw it.
    position: Position,
    /// In degrees. On a path it is the way of the walk: 0 along z, and 90 along x.
    facing: f32,
    /// Its position is changing, which suits a walking animation.
    moving: Bool,
    reserved: u64,
}

impl From<(client::Who, client::Pose)> for ScenePose {
    fn from((who, pose): (client::Who, client::Pose)) -> Self {
        Self {
            who: who.into(),
            position: pose.position.into(),
            facing: pose.facing,
            moving: pose.moving.into(),
            reserved: 0,
        }
    }
}

/// Everyone in view, as of the events that have been taken.
#[repr(C)]
pub struct SceneView {
    /// The players and then the NPCs, each in the order of their ids.
    poses: *const ScenePose,
    poses_count: usize,
}

/// Lends where to draw everyone in view now. Call it once a frame, after taking the events.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_view(
    scene: Option<&mut Scene>,
    out: Option<&mut *const SceneView>,
) -> Status {
    give(scene, out, |Scene { connection, view, .. }| {
        Ok(view.renew(|loan| {
            let poses = connection.poses(connection.now()).map(Into::into);
            let (poses, poses_count) = loan.array(poses);
            Some(SceneView { poses, poses_count })
        }))
    })
}

/// Lends where to draw one player or NPC now, or returns `TKS_NOTHING` if it is not in view. `id` is that of
/// its `who`.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_pose(
    scene: Option<&mut Scene>,
    id: u64,
    out: Option<&mut *const ScenePose>,
) -> Status {
    give(scene, out, |Scene { connection, pose, .. }| {
        let who = who_of(id);
        Ok(pose.renew(|_| Some((who, connection.pose(connection.now(), who)?).into())))
    })
}

/// Sets from how far away a move is a teleport, which is drawn at once and not as a glide. It is 20 units
/// until then.
#[unsafe(no_mangle)]
pub extern "C" fn tks_scene_set_snap_distance(scene: Option<&mut Scene>, distance: f32) -> Status {
    act(scene, |scene| {
        if distance.is_nan() || distance < 0.0 {
            return Err(invalid(format!("`distance` is {distance}, and must be 0 or more")));
        }
        scene.connection.set_snap_distance(distance);
        Ok(())
    })
}
