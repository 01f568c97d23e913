//! The requests about matches and teams that have no answer yet. They are sent again on each new
//! stream, and the server knows a repeat by its number.

use prost::Message;
use tickshard_proto::limits::{OPEN_REQUESTS, REQUEST_BYTES};
use tickshard_proto::wire::{self, Reason, lobby_request::Body};

use super::event::Event;
use super::lobby::{Request, RequestId};
use crate::{Error, RoomId, at_most};

#[derive(Default)]
pub(super) struct Requests {
    open: Vec<wire::LobbyRequest>,
    last_number: u32,
    /// The requests up to this number have been sent on the present stream.
    last_sent: u32,
}

impl Requests {
    pub fn push(&mut self, request: Request) -> Result<RequestId, Error> {
        let request =
            wire::LobbyRequest { number: self.last_number + 1, body: Some(request.into()) };
        at_most("a request's size in bytes", request.encoded_len(), REQUEST_BYTES)?;
        if self.open.len() == OPEN_REQUESTS {
            return Err(Error::Backlog);
        }
        self.last_number = request.number;
        self.open.push(request);
        Ok(RequestId(self.last_number))
    }

    pub fn on_new_stream(&mut self) {
        self.last_sent = 0;
    }

    pub fn take_unsent(&mut self) -> Vec<wire::LobbyRequest> {
        let sent = std::mem::replace(&mut self.last_sent, self.last_number);
        self.open.iter().filter(|request| request.number > sent).cloned().collect()
    }

    /// Returns `None` for an answer that has come before.
    pub fn on_answer(&mut self, answer: wire::LobbyAnswer) -> Option<Event> {
        let index = self.open.iter().position(|request| request.number == answer.request)?;
        let request = RequestId(answer.request);
        Some(match (self.open.remove(index).body, answer.refused) {
            (_, Some(why)) => {
                Event::RequestRefused { request, reason: why.reason(), detail: why.detail }
            }
            (Some(Body::ListRooms(_)), None) => Event::Rooms {
                request,
                rooms: answer.rooms.into_iter().map(Into::into).collect(),
                next: (answer.next != 0).then_some(RoomId(answer.next)),
            },
            _ => Event::RequestGranted { request },
        })
    }

    /// Refuses all requests, since the login has ended.
    pub fn abandon(&mut self, reason: Reason) -> impl Iterator<Item = Event> {
        self.open.drain(..).map(move |request| Event::RequestRefused {
            request: RequestId(request.number),
            reason,
            detail: "the login ended before the answer came".into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_stream_gets_the_requests_that_have_no_answer_and_an_answer_counts_once() {
        let mut requests = Requests::default();
        let [first, second] =
            [Request::Accept, Request::Cancel].map(|one| requests.push(one).unwrap());
        assert_eq!((requests.take_unsent().len(), requests.take_unsent().len()), (2, 0));

        let answer = || wire::LobbyAnswer { request: first.0, ..Default::default() };
        assert_eq!(requests.on_answer(answer()), Some(Event::RequestGranted { request: first }));
        assert_eq!(requests.on_answer(answer()), None);

        requests.on_new_stream();
        assert_eq!(
            Vec::from_iter(requests.take_unsent().iter().map(|sent| sent.number)),
            [second.0]
        );
    }
}
