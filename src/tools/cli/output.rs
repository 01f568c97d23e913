//! All that the commands print, apart from the log. Control characters in users' text are escaped,
//! and it is no error if the reader has gone, as `head` does.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::base::text::escape;
use crate::{Error, ErrorKind};

/// Prints a command's result on stdout.
pub fn print(result: impl Display) -> Result<(), Error> {
    match writeln!(io::stdout(), "{}", escape(&result.to_string())) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::caused(ErrorKind::System, "cannot print the result", error))
        }
        _ => Ok(()),
    }
}

/// Prints each line of `message` on stderr, after a label such as `error`.
pub fn print_diagnostic(label: &str, message: impl Display) {
    for line in escape(&message.to_string()).lines() {
        // If stderr fails, there is nowhere left to report that.
        io::stderr().write_all(format!("{label}: {line}\n").as_bytes()).ok();
    }
}

/// The exit code of a command that has run to its end: 0 if what it checked is sound, or else 1.
pub fn exit_code(has_passed: bool) -> ExitCode {
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
