//! Escapes users' text, so that it cannot control the terminal or the log viewer that shows it.

use std::borrow::Cow;
use std::fmt::Write;

/// Writes each character that a terminal obeys, or that reorders or breaks a line, as in `\u202e`.
/// That is JSON's own escape, so JSON stays valid and means the same. Line feeds are left alone.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            write!(escaped, "\\u{:04x}", u32::from(character)).expect("a string takes any text");
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

fn needs_escape(character: char) -> bool {
    // These are Unicode's Bidi_Control characters, and its separators of lines and paragraphs.
    let reorders = matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    reorders || character.is_control() && character != '\n'
}
