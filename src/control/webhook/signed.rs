//! Posting JSON to the backend, signed as the Standard Webhooks specification says.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use ureq::http::Response;

use crate::config::Webhook;
use crate::control::outbound;
use crate::runtime::since_1970;

pub struct SignedPoster {
    url: String,
    keys: Vec<hmac::Key>,
    agent: ureq::Agent,
}

impl SignedPoster {
    /// It keeps so many `connections` open between requests.
    pub fn new(url: String, webhook: &Webhook, connections: usize) -> Self {
        let keys = webhook.keys.iter().map(|key| hmac::Key::new(hmac::HMAC_SHA256, key)).collect();
        Self { url, keys, agent: outbound::agent(connections) }
    }

    /// Blocks until the answer's head has come. The `timeout` covers reading its body too.
    pub fn post(
        &self,
        id: &str,
        body: String,
        timeout: Duration,
    ) -> Result<Response<ureq::Body>, ureq::Error> {
        let now = since_1970().as_secs();
        let signed = format!("{id}.{now}.{body}");
        let sign =
            |key| format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, signed.as_bytes())));
        let request = self.agent.post(&self.url).config().timeout_global(Some(timeout)).build();
        request
            .content_type("application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", now)
            .header("webhook-signature", self.keys.iter().map(sign).collect::<Vec<_>>().join(" "))
            .send(body)
    }
}
