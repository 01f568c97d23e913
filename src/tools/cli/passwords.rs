//! Keeps a database's password out of error messages. Both clap and the commands quote a wrong
//! argument, so the arguments are screened before they are parsed.

use std::ffi::OsString;

use crate::{Error, ErrorKind};

/// The flags whose values are never quoted in an error, or are no secret whatever they look like.
const FREE_TEXT: [&str; 3] = ["--store", "--attr", "--name"];

/// Refuses a database's URL, or anything else with a password, that is not the value of `--store`.
pub fn refuse_stray(arguments: impl Iterator<Item = OsString>) -> Result<(), Error> {
    let arguments: Vec<String> =
        arguments.map(|argument| argument.to_string_lossy().into_owned()).collect();
    for (position, (before, argument)) in (1..).zip(arguments.iter().zip(arguments.iter().skip(1)))
    {
        let flag = argument.split_once('=').map_or("", |(flag, _)| flag);
        let is_free_text = FREE_TEXT.contains(&flag) || FREE_TEXT.contains(&before.as_str());
        if !is_free_text && may_hold_password(argument) {
            return Err(Error::of(
                ErrorKind::Invalid,
                format!(
                    "argument {position} looks like a database's URL, and is not shown since it may hold a \
                 password: put it in TICKSHARD_STORE, or after --store"
                ),
            ));
        }
    }
    Ok(())
}

fn may_hold_password(argument: &str) -> bool {
    let argument = argument.to_lowercase();
    ["password=", "postgres://", "postgresql://"].iter().any(|sign| argument.contains(sign))
        || argument.split_once(':').is_some_and(|(_, rest)| rest.contains('@'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn screen(line: &str) -> Result<(), String> {
        refuse_stray(line.split(' ').map(OsString::from)).map_err(|error| error.to_string())
    }

    #[test]
    fn a_url_is_taken_only_after_store_and_is_otherwise_named_by_its_position() {
        assert_eq!(screen("tickshard serve --store postgres://game:hunter2@db/game"), Ok(()));
        assert_eq!(screen("tickshard serve --store=postgres://game:hunter2@db/game"), Ok(()));
        let refusal = screen("tickshard serve --data game:hunter2@db").unwrap_err();
        assert!(refusal.starts_with("argument 3 ") && !refusal.contains("hunter2"));
    }
}
