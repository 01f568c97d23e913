//! Refuses source that is nested deeply enough to overflow the stack of a parser that recurses.
//!
//! This cannot know what is in a string or a comment, so its limits are far above what real code has.

/// The most brackets that may be open at once.
const MAX_BRACKETS: usize = 1000;
/// The most words and signs that may lead to one place, with no comma or semicolon between them.
const MAX_CHAIN: usize = 20_000;

/// Returns the offset at which `source` gets too deep, if it does.
pub fn too_deep_at(source: &str) -> Option<usize> {
    // For each open bracket, the length of the chain that leads to it.
    let (mut open, mut chain, mut is_in_word) = (Vec::new(), 0, false);
    source.bytes().position(|byte| {
        let is_letter = byte.is_ascii_alphanumeric() || !byte.is_ascii();
        match byte {
            b'(' | b'[' | b'{' => open.push(chain + 1),
            b')' | b']' => chain = open.pop().unwrap_or(chain),
            b'}' | b',' | b';' => {
                open.pop_if(|_| byte == b'}');
                chain = open.last().copied().unwrap_or(0);
            }
            _ if byte.is_ascii_whitespace() || is_letter && is_in_word => {}
            _ => chain += 1,
        }
        is_in_word = is_letter;
        open.len() > MAX_BRACKETS || chain > MAX_CHAIN
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_and_chains_are_limited_and_long_flat_code_is_not() {
        assert_eq!(too_deep_at(&"(".repeat(5000)), Some(MAX_BRACKETS));
        assert_eq!(too_deep_at(&"!".repeat(50_000)), Some(MAX_CHAIN));
        assert!(too_deep_at(&"f()".repeat(50_000)).is_some());
        assert_eq!(too_deep_at(&"if (a) { b([1, 2], c.d); }\n".repeat(50_000)), None);
    }
}
