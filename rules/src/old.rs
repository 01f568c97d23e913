//! The calls that the shard and the command line make until they use the runners and the config.

#![allow(missing_docs)]

use std::time::Duration;

use crate::Rules;
use crate::engine::boundary::catch;
use crate::engine::{Factory, Stopwatch};

pub enum Trouble {
    Panicked(String),
    Overran(Duration),
}

pub fn guarded(watch: &Stopwatch, allowed: Duration, call: impl FnOnce()) -> Result<(), Trouble> {
    let began = watch();
    catch(call).map_err(|failure| Trouble::Panicked(failure.to_string()))?;
    let took = watch() - began;
    if took > allowed { Err(Trouble::Overran(took)) } else { Ok(()) }
}

impl<M: ?Sized> std::ops::Deref for Factory<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.make
    }
}

pub trait Bind {
    type Bound;
    fn bind_to(&self, rules: &Rules) -> Self::Bound;
}

impl Rules {
    pub fn over(self, others: Self) -> Self {
        others.merge(self)
    }

    pub fn bind<C: Bind>(&self, config: &C) -> C::Bound {
        config.bind_to(self)
    }
}
