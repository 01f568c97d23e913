//! Starts each scripted room's engine between the room's creation and its first join, so that no
//! tick waits for that. A room that this thread has not got to starts its own.

use std::io;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Weak};
use std::thread::JoinHandle;

use tickshard_script::Launch;

use super::{CHANNEL, lower_priority};
use crate::messages::ToShard;

/// Rooms that nobody joins hold about this much memory in engines at most.
const WAITING_BYTES: usize = 128 << 20;

/// The thread ends when this is dropped.
pub struct Engines(SyncSender<Weak<Launch>>);

impl Engines {
    pub fn spawn() -> io::Result<(Self, JoinHandle<()>)> {
        let (sender, launches) = mpsc::sync_channel::<Weak<Launch>>(CHANNEL);
        let thread = std::thread::Builder::new().name("engines".into()).spawn(move || {
            lower_priority();
            // A room drops its launch when it takes the engine, or ends.
            let mut waiting = Vec::<(Weak<Launch>, usize)>::new();
            for launch in launches {
                waiting.retain(|(launch, _)| launch.strong_count() > 0);
                if waiting.iter().map(|(_, bytes)| bytes).sum::<usize>() < WAITING_BYTES
                    && let Some(bytes) = launch.upgrade().and_then(|launch| launch.prepare())
                {
                    waiting.push((launch, bytes));
                }
            }
        })?;
        Ok((Self(sender), thread))
    }

    /// Asks for the engines of the rooms that these orders open.
    pub fn prepare_for<'a>(&self, orders: impl Iterator<Item = &'a ToShard>) {
        for order in orders {
            if let ToShard::OpenRoom(plan) = order
                && let Some(launch) = &plan.launch
            {
                self.0.try_send(Arc::downgrade(launch)).ok();
            }
        }
    }
}
