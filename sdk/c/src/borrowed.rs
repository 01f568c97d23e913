//! Reads the arguments that C passes by pointer, and checks them as far as that is possible.

use std::ffi::{CStr, c_void};

use tickshard_client::Error;
use tickshard_proto::limits::PAYLOAD_BYTES;

use crate::call::{Result, invalid, required};
use crate::values::Text;

impl Text {
    pub(crate) fn read(&self, name: &str) -> Result<&str> {
        required(name, self.read_optional(name)?)
    }

    pub(crate) fn read_optional(&self, name: &str) -> Result<Option<&str>> {
        if self.0.is_null() {
            return Ok(None);
        }
        // SAFETY: a `Text` that is read came from C, and the header asks that it end in a NUL and
        // last for the call, which no borrow of an argument outlives.
        let text = unsafe { CStr::from_ptr(self.0) }.to_str();
        text.map(Some).map_err(|error| invalid(format!("`{name}` is not UTF-8: {error}")))
    }
}

/// Reads an array of at most `limit` items. The pointer may be null if `count` is 0. `what` names
/// the array's size in error messages.
///
/// # Safety
/// Unless it is null or `count` is over `limit`, `first` points to `count` items that last for
/// `'a`.
pub(crate) unsafe fn array<'a, T>(
    what: &'static str,
    first: *const T,
    count: usize,
    limit: usize,
) -> Result<&'a [T]> {
    if count == 0 {
        Ok(&[])
    } else if count > limit {
        Err(Error::TooLarge { what, limit }.into())
    } else if first.is_null() || !first.is_aligned() {
        Err(invalid(format!("{what} is {count}, and the pointer is null or misaligned")))
    } else {
        // SAFETY: the caller vouches for the items, and `limit` keeps their size far from overflow.
        Ok(unsafe { std::slice::from_raw_parts(first, count) })
    }
}

/// Reads game-defined data, up to the largest limit of any call. The client checks the smaller
/// limits.
///
/// # Safety
/// As for [`array`].
pub(crate) unsafe fn bytes<'a>(data: *const c_void, size: usize) -> Result<&'a [u8]> {
    // SAFETY: this function's caller makes the promise that `array` needs.
    unsafe { array("the data's size in bytes", data.cast(), size, PAYLOAD_BYTES) }
}

/// Checks that a reserved field is 0. A later release can give the field a meaning only if no
/// program has ever filled it.
pub(crate) fn unused(name: &str, reserved: u64) -> Result {
    if reserved == 0 { Ok(()) } else { Err(invalid(format!("`{name}.reserved` is not 0"))) }
}

pub(crate) fn percent(value: u32) -> Result<u8> {
    let percent = u8::try_from(value).ok().filter(|&percent| percent <= 100);
    percent.ok_or_else(|| invalid(format!("`percent` is {value}, and may be 0 to 100")))
}
