//! The calls that the server makes until it uses `Rules::merge` and `Config::bind_rules`.

#![allow(missing_docs)]

use crate::Rules;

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
