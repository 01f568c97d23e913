//! The part of a login that outlives its connection. It holds what the next connection logs in
//! with: a token that resumes on the same server, or a pass for the server that a redirect names.

use tickshard_proto::wire::{self, login::Credential};

/// Without this limit, servers that drain into each other would redirect a client for ever.
const MAX_REDIRECTS: u32 = 8;

#[derive(Default)]
pub(super) struct Session {
    /// Its token is empty before the first placement on a server, and after a logout.
    resume: wire::Resume,
    /// What a login on another server repeats: the profile and, until the player has been placed,
    /// the scene and line that the game asked for.
    login: wire::Login,
    /// Whether the game has set a profile since it logged in. A broken stream may have lost that.
    has_new_profile: bool,
    /// The redirect that is being followed, until the player is placed there.
    redirect: Option<wire::Redirect>,
    /// How many redirects have come since the last placement.
    redirects: u32,
    has_logged_out: bool,
}

impl Session {
    pub fn on_login(&mut self, login: &wire::Login) {
        self.login = wire::Login { credential: None, ..login.clone() };
    }

    pub fn on_profile(&mut self, profile: wire::Profile) {
        (self.login.profile, self.has_new_profile) = (Some(profile), true);
    }

    pub fn on_logout(&mut self) {
        self.resume.token.clear();
        (self.redirect, self.has_logged_out) = (None, true);
    }

    /// Notes the number of a message or a receipt, so that a resume does not bring it again.
    pub fn on_numbered(&mut self, number: u64) {
        self.resume.last_message = self.resume.last_message.max(number);
    }

    /// Notes a placement. After a resume, returns the profile if it has to be sent again.
    pub fn on_placed(&mut self, placed: &wire::Placed) -> Option<wire::Profile> {
        // A placement can cross a logout on the wire, and must not make the login resumable again.
        if !self.is_placed() && !self.has_logged_out {
            self.resume.token.clone_from(&placed.resume_token);
            (self.login.scene, self.login.line, self.redirect, self.redirects) = (0, 0, None, 0);
        }
        self.resume.visit = placed.visit;
        let may_be_lost = placed.dropped_for.is_some() && self.has_new_profile;
        self.login.profile.as_ref().filter(|_| may_be_lost).cloned()
    }

    pub fn may_redirect(&self) -> bool {
        self.redirects < MAX_REDIRECTS && !self.has_logged_out
    }

    /// Starts over for the server that `redirect` names, which knows nothing of this login.
    pub fn on_redirect(&mut self, redirect: wire::Redirect) {
        self.redirect = Some(redirect).filter(|redirect| !redirect.pass.is_empty());
        (self.resume, self.redirects) = (wire::Resume::default(), self.redirects + 1);
    }

    /// Whether the present server has placed the player.
    pub fn is_placed(&self) -> bool {
        self.resume.visit != 0
    }

    pub fn last_message(&self) -> u64 {
        self.resume.last_message
    }

    pub fn resume_token(&self) -> Option<&str> {
        Some(self.resume.token.as_str()).filter(|token| !token.is_empty())
    }

    pub fn redirected_to(&self) -> Option<&str> {
        self.redirect.as_ref().map(|redirect| redirect.address.as_str())
    }

    /// The pass or token that a new connection would log in with, if there is one.
    pub fn credential(&self) -> Option<&[u8]> {
        let pass = self.redirect.as_ref().map(|redirect| &redirect.pass[..]);
        pass.or(self.resume_token().map(str::as_bytes))
    }

    /// The login of a new connection. `attempt` counts from 1 since the stream was lost.
    pub fn next_login(&self, attempt: u32) -> wire::Login {
        let resume = wire::Resume { attempt, ..self.resume.clone() };
        let (credential, rest) = match &self.redirect {
            Some(redirect) => (Credential::Pass(redirect.pass.clone()), self.login.clone()),
            None => (Credential::Resume(resume), wire::Login::default()),
        };
        wire::Login { credential: Some(credential), ..rest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn placed() -> wire::Placed {
        wire::Placed { visit: 1, resume_token: "token".into(), ..Default::default() }
    }

    fn redirect() -> wire::Redirect {
        wire::Redirect { address: "other:7400".into(), pass: "pass".into() }
    }

    #[test]
    fn a_resume_names_the_token_the_visit_and_the_last_message() {
        let mut session = Session::default();
        assert_eq!(session.credential(), None);
        session.on_placed(&placed());
        [5, 0].into_iter().for_each(|number| session.on_numbered(number));
        let resume = wire::Resume { token: "token".into(), last_message: 5, visit: 1, attempt: 2 };
        assert_eq!(session.next_login(2).credential, Some(Credential::Resume(resume)));
    }

    #[test]
    fn a_redirect_repeats_the_wanted_scene_only_until_the_player_is_placed() {
        let mut session = Session::default();
        session.on_login(&wire::Login { scene: 3, ..Default::default() });
        session.on_redirect(redirect());
        let login = session.next_login(1);
        assert_eq!((login.credential, login.scene), (Some(Credential::Pass("pass".into())), 3));
        assert_eq!(session.redirected_to(), Some("other:7400"));

        session.on_placed(&placed());
        assert_eq!(session.redirected_to(), None);
        session.on_redirect(redirect());
        assert_eq!((session.next_login(1).scene, session.resume_token()), (0, None));
    }

    #[test]
    fn redirects_are_limited_until_a_placement() {
        let mut session = Session::default();
        for _ in 0..MAX_REDIRECTS {
            assert!(session.may_redirect());
            session.on_redirect(redirect());
        }
        assert!(!session.may_redirect());
        session.on_placed(&placed());
        assert!(session.may_redirect());
    }

    #[test]
    fn a_placement_after_a_logout_does_not_revive_the_login() {
        let mut session = Session::default();
        session.on_logout();
        session.on_placed(&placed());
        assert_eq!((session.credential(), session.may_redirect()), (None, false));
    }

    #[test]
    fn only_a_resume_sends_a_changed_profile_again() {
        let resumed = wire::Placed { dropped_for: Some(0), ..placed() };
        let profile = wire::Profile { name: "Ada".into(), ..Default::default() };
        let mut session = Session::default();
        session.on_login(&wire::Login { profile: Some(profile.clone()), ..Default::default() });
        assert_eq!(session.on_placed(&resumed), None);
        session.on_profile(profile.clone());
        assert_eq!(session.on_placed(&placed()), None);
        assert_eq!(session.on_placed(&resumed), Some(profile));
    }
}
