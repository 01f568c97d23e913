//! Decodes the tiles of a layer, in any of the ways in which Tiled stores them.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::document::Element;

/// Returns the global id of each of the `count` tiles of a layer, or of one `chunk` of it.
pub fn decode(layer: Element<'_>, chunk: Element<'_>, count: usize) -> Result<Vec<u32>, String> {
    let ids: Option<Vec<u32>> = match &chunk.0["data"] {
        Value::Array(ids) => ids.iter().map(|id| id.as_u64()?.try_into().ok()).collect(),
        Value::String(text) if layer.text("encoding") == "base64" => {
            let bytes = inflate(text, layer.text("compression"), 4 * count as u64 + 4);
            let bytes = bytes.map_err(|error| format!("its tiles cannot be unpacked: {error}"))?;
            Some(bytes.as_chunks().0.iter().map(|&id| u32::from_le_bytes(id)).collect())
        }
        Value::String(text) => {
            text.trim().split_terminator(',').map(|id| id.trim().parse().ok()).collect()
        }
        _ => Some(Vec::new()),
    };
    match ids.ok_or("expected a whole number for each tile")? {
        ids if ids.len() == count => Ok(ids),
        ids if ids.len() < count => {
            Err(format!("expected {count} tiles, and there are {}", ids.len()))
        }
        _ => Err(format!("expected {count} tiles, and there are more")),
    }
}

/// Stops after `limit` bytes, since a small text can unpack to any size.
fn inflate(
    text: &str,
    compression: &str,
    limit: u64,
) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let (packed, mut bytes) = (BASE64_STANDARD.decode(text.trim())?, Vec::new());
    let reader: Box<dyn Read> = match compression {
        "" => Box::new(&packed[..]),
        "zlib" => Box::new(flate2::bufread::ZlibDecoder::new(&packed[..])),
        "gzip" => Box::new(flate2::bufread::GzDecoder::new(&packed[..])),
        "zstd" => Box::new(ruzstd::decoding::StreamingDecoder::new(&packed[..])?),
        other => return Err(format!("expected zlib, gzip or zstd, and not {other:?}").into()),
    };
    reader.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}
