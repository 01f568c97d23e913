//! Listening for the database's notifications of what other hosts have stored, and passing each on.

use std::thread::Thread;
use std::time::Duration;

use super::state::Cluster;
use crate::base::store_error::Result;
use crate::store::cluster::mail;
use crate::store::notifications::{Notification, Subscription};
use crate::world::ClusterEvent;

const PAUSE: Duration = Duration::from_millis(250);

/// `sleepers` are the threads to wake when hosts come or go.
pub fn follow(cluster: &Cluster, sleepers: &[Thread]) {
    while !cluster.has_left() {
        // An outage is logged by the lease's thread.
        if cluster.database().is_cut_off() || listen(cluster, sleepers).is_err() {
            std::thread::sleep(PAUSE);
        }
    }
}

fn listen(cluster: &Cluster, sleepers: &[Thread]) -> Result<()> {
    let mut subscription = Subscription::open(cluster.database())?;
    // Anything may have happened while nobody listened.
    cluster.tell_world(ClusterEvent::PlayersChanged(None));
    cluster.tell_world(ClusterEvent::EntriesChanged(None));
    cluster.tell_world(ClusterEvent::ListingsChanged(None));
    let mut notifications = vec![
        Notification::Hosts,
        Notification::Events,
        Notification::Mail(cluster.database().host()),
    ];
    while !cluster.has_left() {
        let mut has_mail = false;
        for notification in notifications {
            match notification {
                Notification::Hosts => sleepers.iter().for_each(Thread::unpark),
                Notification::Events => cluster.new_events.send_replace(()),
                Notification::Players(changed) => {
                    cluster.tell_world(ClusterEvent::PlayersChanged(Some(changed)))
                }
                Notification::Entries(changed) => {
                    cluster.tell_world(ClusterEvent::EntriesChanged(Some(changed)))
                }
                Notification::Listings(changed) => {
                    cluster.tell_world(ClusterEvent::ListingsChanged(Some(changed)))
                }
                Notification::Mail(_) => has_mail = true,
            }
        }
        if has_mail {
            mail::collect(&mut subscription)?
                .into_iter()
                .for_each(|message| cluster.rpc.receive(message));
        }
        notifications = subscription.receive(PAUSE)?;
    }
    Ok(())
}
