//! The tickshard client behind a polling C ABI. `include/tickshard.h` is generated from this crate, so
//! the comments on what is public here are written for C.
//!
//! Every entry runs inside `call`, which catches panics. `borrowed` reads the caller's memory, and
//! `lent` holds what the caller reads of ours. A reference in a signature is a pointer that the header
//! asks to be valid or null; an enum is never an argument, since C can pass any number.

#![allow(unsafe_code)]
// The rules for pointers are the same for every function, and stand at the top of the header.
#![allow(clippy::missing_safety_doc)]

#[cfg(not(panic = "unwind"))]
compile_error!("build with `panic = \"unwind\"`, or a panic would end the game");

pub mod arena;
mod borrowed;
pub mod call;
mod lent;
pub mod lockstep;
pub mod options;
pub mod room;
pub mod scene;
pub mod values;
pub mod walls;

/// Rises with each release that adds to the ABI.
pub const TKS_ABI_VERSION: u32 = 2;

/// The library's own `TKS_ABI_VERSION`. It serves programs that were compiled with that or a lower one.
#[unsafe(no_mangle)]
pub extern "C" fn tks_abi_version() -> u32 {
    TKS_ABI_VERSION
}
