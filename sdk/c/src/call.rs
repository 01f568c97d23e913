//! The wrapper around every exported function. It refuses null handles, catches panics, and turns
//! an error into a status and a message.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use tickshard_client::Error;

use crate::values::Text;

/// How a call went. From `TKS_INVALID` on it had no effect, and `tks_last_error` says why.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It was done.
    Ok = 0,
    /// There is nothing to give now. It is no error.
    Nothing = 1,
    /// An argument is null, not UTF-8, out of range, or not the token, address or file that it should be.
    Invalid = 2,
    /// The data is over the protocol's limit.
    TooLarge = 3,
    /// Too much is waiting for the network. Try again later.
    Backlog = 4,
    /// The call has no meaning in the present state, as while a stream is being resumed.
    OutOfTurn = 5,
    /// A name, a connection or a file could not be had.
    Io = 6,
    /// The library met a bug of its own. The handle can only be freed.
    Internal = 7,
}

pub(crate) struct Failure(pub Status, pub String);

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

pub(crate) fn invalid(message: impl Into<String>) -> Failure {
    Failure(Status::Invalid, message.into())
}

pub(crate) fn required<T>(name: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| invalid(format!("`{name}` is null")))
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::TooLarge { .. } => Status::TooLarge,
            Error::Backlog => Status::Backlog,
            Error::OutOfTurn(_) => Status::OutOfTurn,
            _ => Status::Invalid,
        };
        Self(status, error.to_string())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
            Some(&inner) => inner.into(),
            None if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::InvalidData) => {
                invalid(error.to_string())
            }
            None => Self(Status::Io, error.to_string()),
        }
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why the last call that failed on this thread did. It lasts until the next one that fails there.
#[unsafe(no_mangle)]
pub extern "C" fn tks_last_error() -> Text {
    let last = LAST_ERROR.try_with(|last| last.borrow().as_ptr());
    Text(last.unwrap_or(c"".as_ptr()))
}

fn guard(body: impl FnOnce() -> Result<Status>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).map_err(|panic| panicked(&*panic));
    outcome.flatten().unwrap_or_else(|Failure(status, message)| {
        let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
        // A thread that is exiting may have lost its thread-local storage, and the message is then
        // dropped.
        LAST_ERROR.try_with(|last| last.replace(message)).ok();
        status
    })
}

fn panicked(panic: &dyn Any) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    Failure(Status::Internal, format!("a bug in the tickshard library: {text}"))
}

/// An object to which C holds an opaque pointer. It must be `Send`, since the header allows a
/// handle to move between threads.
pub(crate) trait Handle: Send {
    /// The flag that a panic leaves set, since it may have left the object half changed.
    fn broken(&mut self) -> &mut bool;
}

fn guard_handle<H: Handle>(
    handle: Option<&mut H>,
    body: impl FnOnce(&mut H) -> Result<Status>,
) -> Status {
    guard(|| {
        let handle = required("handle", handle)?;
        if std::mem::replace(handle.broken(), true) {
            return Err(panicked(&"an earlier call broke this handle"));
        }
        let outcome = body(handle);
        *handle.broken() = false;
        outcome
    })
}

/// Runs a call that creates a handle. `out` is null unless the call succeeds.
pub(crate) fn open<H: Handle>(
    out: Option<&mut *mut H>,
    make: impl FnOnce() -> Result<H>,
) -> Status {
    guard(|| {
        let out = required("out", out)?;
        *out = ptr::null_mut();
        *out = Box::into_raw(Box::new(make()?));
        Ok(Status::Ok)
    })
}

/// Frees a handle. `before_drop` runs first, unless a panic has broken the handle.
pub(crate) fn free<H: Handle>(mut handle: Option<Box<H>>, before_drop: impl FnOnce(&mut H)) {
    if let Some(handle) = handle.as_deref_mut() {
        act(Some(handle), |handle| {
            before_drop(handle);
            Ok(())
        });
    }
    guard(|| {
        drop(handle);
        Ok(Status::Ok)
    });
}

/// Runs a call that has no result.
pub(crate) fn act<H: Handle>(
    handle: Option<&mut H>,
    body: impl FnOnce(&mut H) -> Result,
) -> Status {
    guard_handle(handle, |handle| body(handle).map(|()| Status::Ok))
}

/// Runs a call that writes its result to `out`, which is zero or null unless the call succeeds.
pub(crate) fn give<H: Handle, T: Default>(
    handle: Option<&mut H>,
    mut out: Option<&mut T>,
    body: impl FnOnce(&mut H) -> Result<Option<T>>,
) -> Status {
    out.iter_mut().for_each(|out| **out = T::default());
    guard_handle(handle, |handle| write_out(out, || body(handle)))
}

/// Like [`give`], for a call that takes no handle.
pub(crate) fn answer<T: Default>(
    mut out: Option<&mut T>,
    body: impl FnOnce() -> Result<Option<T>>,
) -> Status {
    out.iter_mut().for_each(|out| **out = T::default());
    guard(|| write_out(out, body))
}

fn write_out<T>(out: Option<&mut T>, body: impl FnOnce() -> Result<Option<T>>) -> Result<Status> {
    let out = required("out", out)?;
    let Some(value) = body()? else { return Ok(Status::Nothing) };
    *out = value;
    Ok(Status::Ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Fragile(bool);

    impl Handle for Fragile {
        fn broken(&mut self) -> &mut bool {
            &mut self.0
        }
    }

    impl Drop for Fragile {
        fn drop(&mut self) {
            panic!("in a drop");
        }
    }

    fn last_error() -> String {
        tks_last_error().read("error").ok().unwrap().into()
    }

    #[test]
    fn a_panic_is_a_status_and_breaks_the_handle_which_an_error_does_not() {
        let mut handle = Box::new(Fragile(false));
        assert_eq!(act(Some(&mut *handle), |_| Err(invalid("a\0b"))), Status::Invalid);
        assert_eq!(last_error(), "a b");
        assert_eq!(act(Some(&mut *handle), |_| Ok(())), Status::Ok);

        assert_eq!(act(Some(&mut *handle), |_| panic!("in a call")), Status::Internal);
        assert!(last_error().ends_with("in a call"));
        let mut out = 7;
        assert_eq!(give(Some(&mut *handle), Some(&mut out), |_| Ok(Some(1))), Status::Internal);
        assert_eq!(out, 0);

        let mut was_used = false;
        free(Some(handle), |_| was_used = true);
        assert!(!was_used, "a handle that has panicked is only freed");
        assert!(last_error().ends_with("in a drop"));
    }

    #[test]
    fn a_panic_while_opening_leaves_no_handle() {
        let mut handle = ptr::dangling_mut::<Fragile>();
        assert_eq!(open(Some(&mut handle), || panic!("while opening")), Status::Internal);
        assert!(handle.is_null());
    }
}
