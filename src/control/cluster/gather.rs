//! The calls that every host answers a part of. A host that has fallen silent is left out.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tickshard_proto::InstanceId;

use super::Relay;
use super::post::Http;
use crate::control::scenes::Listing;
use crate::control::values::turn_page;
use crate::store::cluster::Host;
use crate::world::HostId;

impl Relay {
    /// An instance's id begins with its host's, so the hosts' pages follow each other.
    pub(super) async fn list_scenes(&self, listing: Listing, call: Http) -> Http {
        let (after, limit): (InstanceId, _) = listing.range();
        self.gather(HostId::of(after), call, |pages| {
            let (mut scenes, mut next) = (Vec::new(), Value::Null);
            for mut page in pages {
                scenes.append(page["scenes"].as_array_mut().unwrap_or(&mut Vec::new()));
                next = page["next"].take();
                if !next.is_null() {
                    break;
                }
            }
            let cut = turn_page(&mut scenes, limit, |scene| {
                scene["instance"].as_str().unwrap_or_default()
            });
            json!({ "scenes": scenes, "next": cut.map_or(next, Value::from) })
        })
        .await
    }

    /// A player may be in a scene on one host, and in rooms on others.
    pub(super) async fn find_players(&self, call: Http) -> Http {
        self.gather(HostId::default(), call, |parts| {
            let lists = parts.iter().filter_map(|part| part["players"].as_array());
            let mut all: Vec<_> = lists.flatten().cloned().collect();
            all.sort_by_cached_key(|it| {
                (it["zone"].as_u64(), it["player"].to_string(), it["place"].is_null())
            });
            all.dedup_by(|other, first| {
                let is_same =
                    (&other["zone"], &other["player"]) == (&first["zone"], &first["player"]);
                if let (true, Some(rooms), Some(more)) =
                    (is_same, first["rooms"].as_array_mut(), other["rooms"].as_array_mut())
                {
                    rooms.append(more);
                }
                is_same
            });
            json!({ "players": all, "has_more": parts.iter().any(|part| part["has_more"] == true) })
        })
        .await
    }

    pub(super) async fn rooms_of_player(&self, call: Http) -> Http {
        self.gather(HostId::default(), call, |lists| {
            lists.iter().filter_map(Value::as_array).flatten().cloned().collect()
        })
        .await
    }

    /// Each host reads its own files. The answer has the keys that take a restart on any of them.
    pub(super) async fn reload(&self, call: Http) -> Http {
        let answers = match self.on_all(HostId::default(), call).await {
            Ok(answers) => answers,
            Err(failure) => return failure,
        };
        let keys_of = |answer: &Http| Vec::deserialize(&answer.json()["needs_restart"]);
        let keys: BTreeSet<String> = answers.iter().flat_map(keys_of).flatten().collect();
        match answers.iter().find(|answer| answer.status == 200) {
            Some(partial) => partial.clone().with_json(&json!({ "needs_restart": keys })),
            None => answers[0].clone(),
        }
    }

    async fn gather(
        &self,
        first: HostId,
        call: Http,
        merge: impl FnOnce(Vec<Value>) -> Value,
    ) -> Http {
        match self.on_all(first, call).await {
            Ok(mut answers) => {
                let merged = merge(answers.iter().map(Http::json).collect());
                answers.swap_remove(0).with_json(&merged)
            }
            Err(failure) => failure,
        }
    }

    /// The answers of this host and of those from `first` on, in their order, or the first that failed.
    async fn on_all(&self, first: HostId, call: Http) -> Result<Vec<Http>, Http> {
        let is_asked = |it: &&Host| it.is_heard && it.id >= first && it.id != self.own();
        let mut hosts: Vec<_> =
            self.cluster.hosts().iter().filter(is_asked).map(|it| it.id).collect();
        hosts.insert(hosts.partition_point(|&id| id < self.own()), self.own());
        let answers = join_all(hosts.iter().map(|&host| self.on(Some(host), call.clone()))).await;
        let Some((host, failure)) = hosts.iter().zip(&answers).find(|(_, it)| !it.is_success())
        else {
            return Ok(answers);
        };
        let mut problem = failure.json();
        if let Some(Value::String(detail)) = problem.get_mut("detail") {
            *detail = format!("on host {host}: {detail}");
        }
        Err(failure.clone().with_json(&problem))
    }
}
