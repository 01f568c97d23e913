//! Reading what a login brings to prove who it is, and signing passes for other servers to read.

use std::time::Duration;

use tickshard_proto::wire::{self, Refusal, login::Credential};

use super::pass::{self, Passes, Voucher};
use crate::config::Config;
use crate::world::ticket::TicketVerifier;

pub struct Credentials {
    pub tickets: TicketVerifier,
    pub passes: Passes,
}

impl Credentials {
    pub fn new(config: &Config, cluster_secret: Option<&str>) -> Self {
        let passes = Passes::new(config.signing_secrets().chain(cluster_secret));
        Self { tickets: TicketVerifier::new(config), passes }
    }

    /// Checks a ticket or a pass.
    pub fn check(
        &self,
        since_1970: Duration,
        credential: Option<&Credential>,
    ) -> Result<Voucher, Refusal> {
        if let Some(Credential::Pass(pass)) = credential {
            return self.passes.check(since_1970, pass);
        }
        let (identity, rights) = self.tickets.check(credential, since_1970)?;
        let expires = since_1970 + pass::LIFETIME;
        let (lobby, last_main, left) = Default::default();
        Ok(Voucher { identity, rights, lobby, last_main, expires, left })
    }

    /// Whether a login has a ticket that names a key which this server does not have.
    pub fn lacks_key(&self, login: &wire::Login, refusal: &Refusal) -> bool {
        matches!(&login.credential, Some(Credential::Ticket(ticket)) if self.tickets.lacks_key(ticket, refusal))
    }
}

/// The resume that a login is, if it is one. Another host may have wrapped it in a pass.
pub fn as_resume(login: &wire::Login) -> Option<wire::Resume> {
    match login.credential.as_ref()? {
        Credential::Resume(resume) => Some(resume.clone()),
        Credential::Pass(pass) => pass::as_resume(pass),
        _ => None,
    }
}
