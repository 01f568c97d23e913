//! The rules that a server knows, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::arena::{Arena, ArenaRules};
use super::scene::{Scene, SceneRules};
use crate::Config;
use crate::base::text::FileError;

pub type MakeArena = Arc<dyn Fn(&mut Arena) -> Box<dyn ArenaRules> + Send + Sync>;
pub type MakeScene = Arc<dyn Fn(&mut Scene<'_>) -> Box<dyn SceneRules> + Send + Sync>;

#[derive(Clone)]
pub struct ArenaKind {
    pub version: String,
    pub make: MakeArena,
}

/// A set of named rules, for [`main_with`](crate::main_with) or [`Server::start_with`](crate::Server::start_with).
///
/// A server also has the demo's, `arena` and `city`, unless these have the same names. Letter case
/// does not matter in a name.
#[derive(Clone, Default)]
pub struct Rules {
    pub(crate) arenas: BTreeMap<String, ArenaKind>,
    pub(crate) scenes: BTreeMap<String, MakeScene>,
}

impl Rules {
    /// Adds an arena's rules. A room type has them by its own name, or by its `rules` key.
    ///
    /// Replays name the `version`, and run again only on the same. `make` is called when a room starts.
    pub fn arena<R: ArenaRules>(
        mut self,
        name: &str,
        version: &str,
        make: impl Fn(&mut Arena) -> R + Send + Sync + 'static,
    ) -> Self {
        let make: MakeArena = Arc::new(move |arena| Box::new(make(arena)));
        self.arenas.insert(name.to_lowercase(), ArenaKind { version: version.into(), make });
        self
    }

    /// Adds a scene's rules, for the scene table's `rules` column. `make` is called when a copy opens.
    pub fn scene<R: SceneRules>(
        mut self,
        name: &str,
        make: impl Fn(&mut Scene<'_>) -> R + Send + Sync + 'static,
    ) -> Self {
        self.scenes.insert(name.to_lowercase(), Arc::new(move |scene| Box::new(make(scene))));
        self
    }

    /// These, and those of `others` that have other names.
    pub(crate) fn over(self, mut others: Self) -> Self {
        others.arenas.extend(self.arenas);
        others.scenes.extend(self.scenes);
        others
    }

    /// A config whose room types know their rules, if all that it names are here.
    pub(crate) fn bind(&self, config: &Config) -> Result<Config, Vec<FileError>> {
        config.with_rules(
            self.arenas.keys().cloned().collect(),
            self.scenes.keys().cloned().collect(),
        )
    }
}
