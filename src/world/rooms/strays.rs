//! Takes a client's first message for a room to the right shard. In a cluster that room may have moved,
//! and then the client is told where to.

use std::collections::VecDeque;

use tickshard_proto::Secret;
use tickshard_proto::wire::{Refusal, Relocation};

use super::Rooms;
use crate::messages::{Stray, ToShard, congested, no_such_seat};
use crate::world::context::Context;

/// Anyone can send a hello, and each of these costs a read of the database.
const MOST_LOCATING: usize = 64;

pub struct StrayToLocate {
    pub stray: Stray,
    /// The shard that it has come to.
    origin: usize,
}

#[derive(Default)]
pub struct Strays {
    unsent: VecDeque<StrayToLocate>,
    /// How many wait in that queue or are with the control plane.
    locating: usize,
}

impl Strays {
    pub fn handle(
        &mut self,
        cx: &mut Context,
        rooms: &Rooms,
        (origin, stray): (usize, Stray),
        is_cluster: bool,
    ) {
        let address = stray.address();
        let is_here =
            rooms.shard_of(address.room).is_ok_and(|shard| shard == usize::from(address.shard));
        if rooms.is_arriving(address.room) || !is_here && self.locating >= MOST_LOCATING {
            put_off(cx, origin, stray, congested());
        } else if is_here || !is_cluster {
            forward(cx, origin, stray);
        } else {
            self.locating += 1;
            self.unsent.push_back(StrayToLocate { stray, origin });
        }
    }

    pub fn poll(&mut self) -> Option<StrayToLocate> {
        self.unsent.pop_front()
    }

    /// `found` has where the room is and the seat's secret, if that is not where the client has looked.
    pub fn handle_located(
        &mut self,
        cx: &mut Context,
        rooms: &Rooms,
        StrayToLocate { stray, origin }: StrayToLocate,
        found: Result<Option<(Relocation, Secret)>, ()>,
    ) {
        self.locating -= 1;
        match found {
            Ok(Some((to, secret))) => {
                cx.shards.send(origin, ToShard::Redirect(Box::new((stray, to, secret))))
            }
            Ok(None) if !rooms.is_arriving(stray.address().room) => forward(cx, origin, stray),
            _ => put_off(cx, origin, stray, congested()),
        }
    }
}

/// The shard refuses the client unless it has the seat by now.
fn forward(cx: &mut Context, origin: usize, stray: Stray) {
    let shard = if let Stray::Join(join) = &stray { join.proof.shard as usize } else { origin };
    match stray {
        stray if shard >= cx.shards.count() => put_off(cx, origin, stray, no_such_seat()),
        stray if cx.shards.is_congested(shard) => put_off(cx, origin, stray, congested()),
        Stray::Hello(hello) => cx.shards.send(shard, ToShard::StrayHello(hello)),
        Stray::Join(join) => cx.shards.send(shard, ToShard::Join(join)),
    }
}

/// A hello is sent again if it gets no answer.
fn put_off(cx: &mut Context, origin: usize, stray: Stray, refusal: Refusal) {
    if let Stray::Join(join) = stray {
        cx.shards.send(
            origin,
            ToShard::Dismiss { detached: Box::new(join.detached), refusal, redirect: None },
        );
    }
}
