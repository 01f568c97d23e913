//! The JSON that passes between a backend and a room: its limits, and its form in the room's log.

use std::fmt;

use serde_json::Value;

/// Whoever reads the JSON again has a limit of its own, and finds it inside other objects.
const MAX_DEPTH: usize = 64;

/// Why some JSON was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum DataError {
    /// The JSON has so many bytes without its spaces.
    TooLarge { bytes: usize, limit: usize },
    /// Its arrays and objects are nested more than 64 deep.
    TooDeep,
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooLarge { bytes, limit } => {
                write!(f, "the data is {bytes} bytes of JSON, and the limit is {limit}")
            }
            Self::TooDeep => write!(f, "the data is nested more than {MAX_DEPTH} deep"),
        }
    }
}

impl std::error::Error for DataError {}

/// Writes `data` in at most `limit` bytes. Null stands for no data, and gives an empty text.
pub fn write_data(data: &Value, limit: usize) -> Result<String, DataError> {
    if is_deeper_than(data, MAX_DEPTH) {
        return Err(DataError::TooDeep);
    }
    let text = if data.is_null() { String::new() } else { data.to_string() };
    if text.len() > limit {
        Err(DataError::TooLarge { bytes: text.len(), limit })
    } else {
        Ok(text)
    }
}

/// Reads what [`write_data`] wrote.
pub fn read_data(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

fn is_deeper_than(data: &Value, depth: usize) -> bool {
    let is_too_deep = |inner| is_deeper_than(inner, depth - 1);
    match data {
        Value::Array(items) => depth == 0 || items.iter().any(is_too_deep),
        Value::Object(fields) => depth == 0 || fields.values().any(is_too_deep),
        _ => false,
    }
}

/// A checkpoint's format does not describe itself, and so holds any JSON as its text.
pub(crate) mod as_text {
    use serde::{Deserialize, Deserializer, Serializer};
    use serde_json::Value;

    pub fn serialize<S: Serializer>(value: &Value, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&value.to_string())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Value, D::Error> {
        <&str>::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn data_comes_back_as_it_was_up_to_its_limits() {
        let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        assert_eq!(read_data(&write_data(&nested(64), 129).unwrap()), nested(64));
        assert_eq!(
            write_data(&nested(64), 128),
            Err(DataError::TooLarge { bytes: 129, limit: 128 })
        );
        assert_eq!(write_data(&nested(65), 1000), Err(DataError::TooDeep));
        assert_eq!(read_data(&write_data(&Value::Null, 0).unwrap()), Value::Null);
    }
}
