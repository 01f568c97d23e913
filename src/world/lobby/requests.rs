//! One client's requests, in their order. A request that comes again, as after a resume, is carried
//! out only once.

use std::collections::VecDeque;

use tickshard_proto::Time;
use tickshard_proto::limits::OPEN_REQUESTS;
use tickshard_proto::wire::{self, Reason, Refusal, lobby_request::Body};

use crate::base::timing::{Bucket, Rate};
use crate::messages::CallId;

const RATE: Rate = Rate { per_s: 5, burst: 20 };
/// An invitation counts as so many requests, since it reaches another player.
const INVITATION: usize = 5;

pub enum Arrival {
    Queued,
    /// The request gets this answer at once. It is a repeat, or one too many.
    Answer(Option<Refusal>),
}

/// A try at the first request.
pub struct Attempt {
    pub number: u32,
    pub body: Body,
    /// Whether this host has sent the request to the matchmaker before.
    pub was_sent: bool,
}

struct UnderWay {
    began: Time,
    was_sent: bool,
    call: Option<CallId>,
}

#[derive(Default)]
pub struct Requests {
    open: VecDeque<wire::LobbyRequest>,
    first: Option<UnderWay>,
    /// A client has one timer at most.
    retry_at: Option<Time>,
    /// The latest answers, which the client may have missed. A list is simply made again.
    answered: VecDeque<(u32, Option<Refusal>)>,
    rate: Bucket,
}

impl Requests {
    pub fn push(&mut self, request: wire::LobbyRequest) -> Arrival {
        if let Some((_, refused)) =
            self.answered.iter().find(|(number, _)| *number == request.number)
        {
            return Arrival::Answer(refused.clone());
        }
        if self.open.iter().all(|open| open.number != request.number) {
            if self.open.len() == OPEN_REQUESTS {
                let detail = format!("{OPEN_REQUESTS} requests have no answer yet");
                return Arrival::Answer(Some(Refusal::new(Reason::RateLimited, detail)));
            }
            self.open.push_back(request);
        }
        Arrival::Queued
    }

    /// Returns `None` if there is no request, or if the first one waits for a reply.
    pub fn begin(&mut self, now: Time) -> Option<Result<Attempt, Refusal>> {
        let (wire::LobbyRequest { number, body }, is_new) =
            (self.open.front()?, self.first.is_none());
        let first = self.first.get_or_insert(UnderWay { began: now, was_sent: false, call: None });
        let cost = if let Some(Body::Invite(_)) = body { INVITATION } else { 1 };
        Some(match body {
            _ if first.call.is_some() => return None,
            _ if is_new && !self.rate.take(now, RATE, cost) => {
                Err(Refusal::new(Reason::RateLimited, "too many requests; wait a moment"))
            }
            None => Err(Refusal::new(Reason::Malformed, "this server does not know the request")),
            Some(body) => {
                Ok(Attempt { number: *number, body: body.clone(), was_sent: first.was_sent })
            }
        })
    }

    pub fn began(&self) -> Time {
        self.first.as_ref().expect("a request is under way").began
    }

    pub fn wait_for(&mut self, call: CallId) {
        let first = self.first.as_mut().expect("a request is under way");
        (first.call, first.was_sent) = (Some(call), true);
    }

    /// Returns whether the first request has been waiting for this call.
    pub fn take_call(&mut self, call: CallId) -> bool {
        self.first.as_mut().and_then(|first| first.call.take_if(|own| *own == call)).is_some()
    }

    /// Returns false if a timer is set already.
    pub fn retry_at(&mut self, due: Time) -> bool {
        let is_new = self.retry_at.is_none();
        self.retry_at.get_or_insert(due);
        is_new
    }

    pub fn take_retry(&mut self, due: Time) -> bool {
        self.retry_at.take_if(|own| *own == due).is_some()
    }

    /// Takes the answer to the first request, and returns that request's number.
    pub fn finish(&mut self, refused: Option<Refusal>) -> u32 {
        let request = self.open.pop_front().expect("a request is under way");
        self.first = None;
        if !matches!(request.body, Some(Body::ListRooms(_))) {
            self.answered.truncate(OPEN_REQUESTS - 1);
            self.answered.push_front((request.number, refused));
        }
        request.number
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_team(number: u32) -> wire::LobbyRequest {
        wire::LobbyRequest { number, body: Some(Body::CreateTeam(true)) }
    }

    #[test]
    fn a_repeat_is_carried_out_once_and_gets_the_same_answer() {
        let mut requests = Requests::default();
        requests.push(create_team(1));
        requests.push(create_team(1));
        assert!(matches!(requests.begin(Time::ZERO), Some(Ok(Attempt { number: 1, .. }))));
        requests.finish(Some(Refusal::new(Reason::Full, "")));
        assert!(requests.begin(Time::ZERO).is_none());

        let Arrival::Answer(Some(refusal)) = requests.push(create_team(1)) else { panic!() };
        assert_eq!(refusal.reason(), Reason::Full);
    }

    #[test]
    fn requests_past_the_burst_are_refused() {
        let mut requests = Requests::default();
        let granted = (1..=30).filter(|&number| {
            requests.push(create_team(number));
            let refused = requests.begin(Time::ZERO).unwrap().err();
            requests.finish(None);
            refused.is_none()
        });
        assert_eq!(granted.count(), RATE.burst as usize);
    }
}
