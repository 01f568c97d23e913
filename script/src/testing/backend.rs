//! The steps in which a test of either kind plays the store and the backend.

use tickshard_rules::backend::{BackendError, TrialBackend};

use crate::data::{Args, Data, Reply};
use crate::place;

pub fn step(mut backend: TrialBackend<'_>, step: &str, args: &mut Args) -> Reply {
    Ok(match step {
        "store" => Data::list(backend.store().iter().map(place::event)),
        "questions" => Data::list(backend.questions().iter().map(place::question)),
        "answer" | "fail" => {
            let id: u64 = args.take("question")?;
            let question = backend.questions().into_iter().find(|question| question.id.0 == id);
            let answer = match step {
                "answer" => Ok(args.take("data")?),
                _ => Err(match &*args.take::<String>("reason")? {
                    "overloaded" => BackendError::Overloaded,
                    "timed_out" => BackendError::TimedOut,
                    other => BackendError::Failed(other.into()),
                }),
            };
            backend.answer(&question.ok_or("the question has had its answer")?, answer).into()
        }
        "call" => (&backend.call(&args.take::<String>("kind")?, &args.take("data")?)?).into(),
        "setSettings" => backend.set_settings(&args.take("settings")?).into(),
        _ => return Err("this trial has no such step".into()),
    })
}
