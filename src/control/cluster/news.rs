//! Hearing what other hosts have stored, and passing that to whom it concerns.

use std::thread::Thread;
use std::time::Duration;

use super::Cluster;
use crate::store::Result;
use crate::store::cluster::News;

const PAUSE: Duration = Duration::from_millis(250);

/// `sleepers` are woken when hosts come or go.
pub fn follow(cluster: &Cluster, sleepers: &[Thread]) {
    while !cluster.has_left() {
        // The lease's thread tells of an outage.
        if cluster.database().is_cut_off() || listen(cluster, sleepers).is_err() {
            std::thread::sleep(PAUSE);
        }
    }
}

fn listen(cluster: &Cluster, sleepers: &[Thread]) -> Result<()> {
    let mut listener = cluster.database().listen()?;
    // Anything may have happened while nobody listened.
    cluster.world.tell(|world, _| world.hear_of_players(None));
    let mut news = vec![News::Hosts, News::Events, News::Letters(cluster.database().host())];
    while !cluster.has_left() {
        let mut has_letters = false;
        for news in news {
            match news {
                News::Hosts => sleepers.iter().for_each(Thread::unpark),
                News::Events => cluster.new_events.send_replace(()),
                News::Players(changed) => {
                    cluster.world.tell(|world, _| world.hear_of_players(Some(changed)))
                }
                News::Letters(_) => has_letters = true,
            }
        }
        if has_letters {
            listener.collect_letters()?.into_iter().for_each(|letter| cluster.post.receive(letter));
        }
        news = listener.hear(PAUSE)?;
    }
    Ok(())
}
