//! A town in which slimes drop gold and a shop takes it. The backend keeps every purse.

use tickshard::rules::PlayerId;
use tickshard::rules::backend::{BackendError, Event, Question};
use tickshard::rules::scene::{Message, Passage, Scene, SceneRules};
use tickshard::rules::serde_json::{Value, json};

/// The kind of a client's message that slays a slime.
pub const SLAY: u32 = 1;
/// The kind of a client's message that names an item to buy.
pub const BUY: u32 = 2;
/// The kind of the rules' messages, which are text for the player.
pub const NEWS: u32 = 3;

/// The state of one line of the town.
#[derive(Default)]
pub struct Town {
    drops: u64,
}

impl Town {
    /// The player hears nothing yet, because the drop is not safe until it is stored.
    fn slay(&mut self, scene: &mut Scene, player: PlayerId) -> Result<(), String> {
        self.drops += 1;
        let key = format!("drop-{}-{}", scene.instance(), self.drops);
        let drop =
            json!({ "player": scene.account(player), "gold": scene.settings()["slime_gold"] });
        scene.emit("drop", &key, &drop).map_err(|error| error.to_string())
    }

    /// Only the backend knows whether the player can pay.
    fn buy(scene: &mut Scene, player: PlayerId, item: &str) -> Result<(), String> {
        let price = scene.settings()["prices"].get(item).ok_or("that is not for sale")?;
        let order = json!({ "player": scene.account(player), "item": item, "price": price });
        scene.ask("buy", &order).map(drop).map_err(|error| error.to_string())
    }
}

impl SceneRules for Town {
    fn message(&mut self, scene: &mut Scene, message: &Message) -> Passage {
        let done = match message.kind {
            SLAY => self.slay(scene, message.sender),
            BUY => Self::buy(scene, message.sender, &String::from_utf8_lossy(message.data)),
            _ => return Passage::Deliver,
        };
        done.map_or_else(Passage::Veto, |()| Passage::Keep)
    }

    fn stored(&mut self, scene: &mut Scene, drop: &Event) {
        tell(scene, &drop.data, &format!("you got {} gold ({})", drop.data["gold"], drop.key));
    }

    fn not_stored(&mut self, scene: &mut Scene, drop: &Event, _: BackendError) {
        tell(scene, &drop.data, "the slime got away");
    }

    fn answered(
        &mut self,
        scene: &mut Scene,
        order: &Question,
        answer: Result<Value, BackendError>,
    ) {
        let news = match answer {
            Ok(sale) if sale["sold"] == true => format!("sold, and you have {} gold", sale["gold"]),
            Ok(sale) => format!("you have only {} gold", sale["gold"]),
            // The sale may have gone through. Buying again is safe: the backend sells an item once.
            Err(_) => "the shop is shut; try again".into(),
        };
        tell(scene, &order.data, &news);
    }

    fn called(&mut self, _: &mut Scene, kind: &str, _: &Value) -> Result<Value, String> {
        match kind {
            "count_drops" => Ok(json!({ "drops": self.drops })),
            _ => Err("the town knows only `count_drops`".into()),
        }
    }

    fn settings_changed(&mut self, scene: &mut Scene) {
        scene.announce(NEWS, b"the shop has new prices");
    }
}

/// Tells the player whom an event or a question is about, if it is still here.
fn tell(scene: &mut Scene, about: &Value, news: &str) {
    if let Some(player) = about["player"].as_str().and_then(|account| scene.player_of(account)) {
        scene.tell(player, NEWS, news.as_bytes());
    }
}

#[cfg(test)]
mod tests {
    use tickshard::rules::scene::Trial;

    use super::*;

    const ADA: PlayerId = PlayerId(7);

    fn town() -> Trial<Town> {
        let settings = json!({ "slime_gold": 5, "prices": { "sword": 10 } });
        let mut trial = Trial::with_settings(&settings, |_| Town::default());
        trial.enter(ADA, [0.0; 3]);
        trial
    }

    #[test]
    fn a_player_hears_of_a_drop_only_once_it_is_stored() {
        let mut trial = town();
        trial.say(ADA, SLAY, b"");
        assert_eq!(trial.messages(ADA), []);
        let drops = trial.backend().store();
        assert_eq!(drops[0].data, json!({ "player": "7", "gold": 5 }));
        assert!(trial.messages(ADA)[0].1.starts_with(b"you got 5 gold"));
    }

    #[test]
    fn the_shop_asks_for_the_present_price_and_survives_a_dead_backend() {
        let mut trial = town();
        trial.backend().set_settings(&json!({ "prices": { "sword": 12 } }));
        trial.say(ADA, BUY, b"sword");
        let order = trial.backend().questions().remove(0);
        assert_eq!(order.data["price"], 12);
        trial.backend().answer(&order, Err(BackendError::TimedOut));
        assert_eq!(trial.messages(ADA).pop(), Some((NEWS, b"the shop is shut; try again".into())));
    }
}
