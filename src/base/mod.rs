//! Small parts that every group uses, and that know nothing of games.

pub mod account;
pub mod entropy;
pub mod error;
pub mod stats;
pub mod store_error;
pub mod sync;
pub mod text;
pub mod timing;
