//! Square cells on the ground: who is in which, and which are in range of each other.

mod grid;
mod range;

pub use grid::Grid;
pub use range::{Cell, Range, Trail};
