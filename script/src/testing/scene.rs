//! The steps of a `SceneTrial`.

use serde_json::Value;
use tickshard_proto::limits::MESSAGE_BYTES;
use tickshard_rules::map::Map;
use tickshard_rules::scene::{Passage, Report, Scene, SceneRules, Trial};
use tickshard_rules::{NpcId, PlayerId, SceneId};

use super::backend;
use crate::data::{Args, Data, Payload, Reply, object, values};
use crate::instance::Instance;
use crate::scene::{ScriptedScene, calls};

pub fn start(
    instance: Instance,
    map: Option<&Map>,
    settings: &Value,
    options: Data,
) -> Result<Trial<ScriptedScene>, String> {
    let make = |scene: &mut Scene<'_>| ScriptedScene::start(instance, scene);
    options.finish()?;
    Ok(match map {
        Some(map) => Trial::on_map_with_settings(map, settings, make),
        None => Trial::with_settings(settings, make),
    })
}

pub fn step(trial: &mut Trial<ScriptedScene>, step: &str, args: &mut Args) -> Reply {
    let player = |trial: &mut Trial<_>, args: &mut Args| calls::player(&trial.scene(), args);
    Ok(match step {
        "enter" => {
            let id = PlayerId(args.take("id")?);
            if trial.scene().position(id).is_some() {
                return Err(format!("player {id} is here already"));
            }
            trial.enter_as(id, args.position("position")?, args.take("profile")?).into()
        }
        "exit" => {
            let player = player(trial, args)?;
            trial.exit(player).into()
        }
        "walk" => {
            let player = player(trial, args)?;
            trial.walk(player, args.position("position")?).into()
        }
        "say" => {
            let (sender, kind) = (player(trial, args)?, args.take("kind")?);
            let Payload::<MESSAGE_BYTES>(data) = args.take("data")?;
            let passage = match args.take("to")? {
                Some(npc) => trial.say_to_npc(sender, NpcId(npc), kind, &data),
                None => trial.say(sender, kind, &data),
            };
            match passage {
                Passage::Veto(why) => object! { "refused": why },
                Passage::Keep => "keep".into(),
                _ => "deliver".into(),
            }
        }
        "report" => {
            let (player, to, mut found) =
                (player(trial, args)?, args.position("to")?, args.take::<Data>("found")?);
            let mut report = Report::new(player, trial.scene().position(player).unwrap_or(to), to);
            report.is_off_map = found.flag("offMap")?;
            report.is_too_fast = found.flag("tooFast")?;
            let stands = trial.call(|rules, scene| rules.judge(scene, &report));
            stands.then(|| trial.walk(player, to)).is_some().into()
        }
        "transfer" => {
            let (player, to) = (player(trial, args)?, SceneId(args.take("to")?));
            trial.call(|rules, scene| rules.transfer(scene, player, to)).err().into()
        }
        "topSpeed" => {
            let player = player(trial, args)?;
            trial.top_speed(player).map(|speed| (f64::from(speed) * 100.0).round() / 100.0).into()
        }
        "messages" => {
            let player = player(trial, args)?;
            let messages = trial.messages(player).into_iter();
            Data::list(messages.map(|(kind, data)| Data::list(values![kind, Data::Bytes(data)])))
        }
        "orders" => Data::list(trial.orders().iter().map(calls::order)),
        _ => return backend::step(trial.backend(), step, args),
    })
}
