//! All that the commands print, but for the log. Users' text in it is escaped, and a reader that has gone, as
//! `head` does, is no error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use crate::Error;
use crate::base::text::escape;

/// Prints a command's result on stdout.
pub fn print(result: impl Display) -> Result<(), Error> {
    match writeln!(io::stdout(), "{}", escape(&result.to_string())) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::system("cannot print the result", error))
        }
        _ => Ok(()),
    }
}

/// Prints each line of `message` on stderr, after a label such as `error`.
pub fn print_diagnostic(label: &str, message: impl Display) {
    for line in escape(&message.to_string()).lines() {
        // There is nowhere left to tell of a failure.
        io::stderr().write_all(format!("{label}: {line}\n").as_bytes()).ok();
    }
}
