//! The rules that a server knows, by name.
//!
//! Each name has a factory, which makes the rules for one room or one copy of a scene. A room or a
//! scene keeps the factory that it started with, so replacing a name never disturbs what is
//! running.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::arena::{Arena, ArenaRules};
use crate::lockstep::{Match, Referee};
use crate::scene::{Scene, SceneRules};

pub type MakeArena = dyn Fn(&mut Arena) -> Box<dyn ArenaRules> + Send + Sync;
pub type MakeReferee = dyn Fn(&mut Match) -> Box<dyn Referee> + Send + Sync;
pub type MakeScene = dyn Fn(&mut Scene<'_>) -> Box<dyn SceneRules> + Send + Sync;

/// Makes the rules for each room of an arena.
pub type ArenaFactory = Factory<MakeArena>;
/// Makes the referee for each lockstep room.
pub type RefereeFactory = Factory<MakeReferee>;
/// Makes the rules for each copy of a scene.
pub type SceneFactory = Factory<MakeScene>;

/// A set of named rules, for `tickshard::main_with` or `tickshard::Server::start_with`.
///
/// Letter case does not matter in a name.
#[derive(Clone, Default)]
pub struct Rules {
    arenas: BTreeMap<String, ArenaFactory>,
    referees: BTreeMap<String, RefereeFactory>,
    scenes: BTreeMap<String, SceneFactory>,
    /// Earlier versions of arenas' rules, each with its name.
    retired: Vec<(String, ArenaFactory)>,
}

impl Rules {
    /// Adds an arena's rules. A room type gets them by its own name, or by its `rules` key.
    ///
    /// `make` is called when a room starts. A replay names the `version`, and runs again only on
    /// rules of the same version.
    pub fn arena<R: ArenaRules>(
        mut self,
        name: &str,
        version: &str,
        make: impl Fn(&mut Arena) -> R + Send + Sync + 'static,
    ) -> Self {
        self.referees.remove(&name.to_lowercase());
        self.arenas.insert(name.to_lowercase(), ArenaFactory::new(version, make));
        self
    }

    /// Keeps an earlier version of an arena's rules, so that its replays still run. No room gets it.
    pub fn retired_arena<R: ArenaRules>(
        mut self,
        name: &str,
        version: &str,
        make: impl Fn(&mut Arena) -> R + Send + Sync + 'static,
    ) -> Self {
        self.retired.push((name.to_lowercase(), ArenaFactory::new(version, make)));
        self
    }

    /// Adds a referee for lockstep rooms. A room type gets it as it would an arena's rules, so it
    /// replaces any of the same name. A replay names the `version`.
    pub fn lockstep<R: Referee>(
        mut self,
        name: &str,
        version: &str,
        make: impl Fn(&mut Match) -> R + Send + Sync + 'static,
    ) -> Self {
        self.arenas.remove(&name.to_lowercase());
        self.referees.insert(name.to_lowercase(), RefereeFactory::new(version, make));
        self
    }

    /// Adds a scene's rules, for the scene table's `rules` column. `make` is called when a copy of
    /// the scene opens.
    pub fn scene<R: SceneRules>(
        mut self,
        name: &str,
        make: impl Fn(&mut Scene<'_>) -> R + Send + Sync + 'static,
    ) -> Self {
        self.scenes.insert(name.to_lowercase(), SceneFactory::new(make));
        self
    }

    /// Adds all of `others`, which replace the rules that have the same names.
    pub fn merge(mut self, others: Self) -> Self {
        self.arenas.retain(|name, _| !others.referees.contains_key(name));
        self.referees.retain(|name, _| !others.arenas.contains_key(name));
        self.arenas.extend(others.arenas);
        self.referees.extend(others.referees);
        self.scenes.extend(others.scenes);
        self.retired.extend(others.retired);
        self
    }
}

/// One version of one name's rules. `M` is the function that makes them.
pub struct Factory<M: ?Sized> {
    version: Arc<str>,
    pub(crate) make: Arc<M>,
}

impl<M: ?Sized> Factory<M> {
    /// The version that the rules were registered with. That of a scene's rules is empty.
    pub fn version(&self) -> &str {
        &self.version
    }
}

impl<M: ?Sized> Clone for Factory<M> {
    fn clone(&self) -> Self {
        Self { version: self.version.clone(), make: self.make.clone() }
    }
}

impl ArenaFactory {
    /// A factory that is in no set of rules.
    pub fn new<R: ArenaRules>(
        version: &str,
        make: impl Fn(&mut Arena) -> R + Send + Sync + 'static,
    ) -> Self {
        Self { version: version.into(), make: Arc::new(move |arena| Box::new(arena.set_up(&make))) }
    }

    /// Looks up the rules that a replay was recorded with, which may have been retired since.
    pub fn find_version<'a>(rules: &'a Rules, name: &str, version: &str) -> Option<&'a Self> {
        let retired = rules.retired.iter().rev().filter(|(known, _)| known == name);
        let mut all =
            Self::find(rules, name).into_iter().chain(retired.map(|(_, factory)| factory));
        all.find(|factory| factory.version() == version)
    }

    /// Looks an arena's rules up by their name in lower case.
    pub fn find<'a>(rules: &'a Rules, name: &str) -> Option<&'a Self> {
        rules.arenas.get(name)
    }

    /// The names of all arena rules, sorted.
    pub fn names(rules: &Rules) -> Vec<String> {
        rules.arenas.keys().cloned().collect()
    }
}

impl RefereeFactory {
    /// A factory that is in no set of rules.
    pub fn new<R: Referee>(
        version: &str,
        make: impl Fn(&mut Match) -> R + Send + Sync + 'static,
    ) -> Self {
        Self { version: version.into(), make: Arc::new(move |game| Box::new(make(game))) }
    }

    /// Looks a referee up by its name in lower case.
    pub fn find<'a>(rules: &'a Rules, name: &str) -> Option<&'a Self> {
        rules.referees.get(name)
    }

    /// The names of all referees, sorted.
    pub fn names(rules: &Rules) -> Vec<String> {
        rules.referees.keys().cloned().collect()
    }
}

impl SceneFactory {
    /// A factory that is in no set of rules.
    pub fn new<R: SceneRules>(make: impl Fn(&mut Scene<'_>) -> R + Send + Sync + 'static) -> Self {
        Self { version: "".into(), make: Arc::new(move |scene| Box::new(make(scene))) }
    }

    /// Looks a scene's rules up by their name in lower case.
    pub fn find<'a>(rules: &'a Rules, name: &str) -> Option<&'a Self> {
        rules.scenes.get(name)
    }

    /// The names of all scene rules, sorted.
    pub fn names(rules: &Rules) -> Vec<String> {
        rules.scenes.keys().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::arena::Command;

    struct Idle;

    impl ArenaRules for Idle {
        fn command(&mut self, _: &mut Arena, _: &Command<'_>) {}
    }

    #[test]
    fn merged_rules_replace_those_of_the_same_name_in_any_letter_case() {
        let old = Rules::default().arena("duel", "1", |_| Idle).arena("race", "1", |_| Idle);
        let rules = old.merge(Rules::default().arena("Duel", "2", |_| Idle));
        assert_eq!(ArenaFactory::names(&rules), ["duel", "race"]);
        assert_eq!(ArenaFactory::find(&rules, "duel").map(Factory::version), Some("2"));
        assert!(SceneFactory::find(&rules, "duel").is_none());
    }
}
