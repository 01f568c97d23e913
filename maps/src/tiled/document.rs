//! Reads one of Tiled's files, whether it is XML or JSON, into the shape that the JSON has.

use std::collections::BTreeMap;
use std::path::Path;

use roxmltree::{Document, Node, ParsingOptions};
use serde_json::{Map, Value, json};

use crate::Error;

/// Elements can be nested this deep, which is also the limit for JSON.
const DEEPEST: usize = 128;

/// A map, a tileset or a template, or a part of one.
#[derive(Clone, Copy)]
pub struct Element<'a>(pub &'a Value);

impl<'a> Element<'a> {
    pub fn has(self, key: &str) -> bool {
        !self.0[key].is_null()
    }

    pub fn child(self, key: &str) -> Self {
        Self(&self.0[key])
    }

    pub fn children(self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.0[key].as_array().into_iter().flatten().map(Self)
    }

    /// This is empty if the key is missing.
    pub fn text(self, key: &str) -> &'a str {
        self.0[key].as_str().unwrap_or_default()
    }

    pub fn is(self, key: &str) -> bool {
        matches!(&*plain(&self.0[key]), "true" | "1")
    }

    /// This is 0 if the key is missing.
    pub fn number(self, key: &str) -> Result<f64, String> {
        let number = match &self.0[key] {
            Value::Null => Some(0.0),
            Value::String(text) => text.trim().parse().ok(),
            other => other.as_f64(),
        };
        number
            .filter(|number| number.is_finite())
            .ok_or_else(|| format!("expected a number as `{key}`"))
    }

    pub fn pair(self, [first, second]: [&str; 2]) -> Result<[f64; 2], String> {
        Ok([self.number(first)?, self.number(second)?])
    }

    /// The class of an object or a tile, whose key has changed twice.
    pub fn class(self) -> &'a str {
        if self.text("class").is_empty() { self.text("type") } else { self.text("class") }
    }

    pub fn properties(self) -> BTreeMap<String, String> {
        let entry = |property: Self| (property.text("name").into(), plain(&property.0["value"]));
        self.children("properties").map(entry).collect()
    }

    /// How a message names a layer or an object.
    pub fn title(self) -> String {
        match (self.text("name"), plain(&self.0["id"])) {
            ("", id) => id,
            (name, id) if id.is_empty() => format!("{name:?}"),
            (name, id) => format!("{id} {name:?}"),
        }
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn parse(path: &Path, text: &str) -> Result<Value, Error> {
    if !text.trim_start().starts_with('<') {
        return serde_json::from_str(text)
            .map_err(|error| Error::at_line(path, error.line(), error));
    }
    // Maps from early versions of Tiled name a DTD.
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text.trim_end(), options).map_err(|error| {
        let line = match error {
            roxmltree::Error::UnexpectedEndOfStream | roxmltree::Error::UnclosedRootNode => {
                text.lines().count()
            }
            _ => error.pos().row as usize,
        };
        Error::at_line(path, line, error)
    })?;
    let too_deep = || Error::new(path, format!("elements are nested over {DEEPEST} deep"));
    convert(document.root_element(), DEEPEST).ok_or_else(too_deep)
}

/// Numbers stay text. Returns `None` if elements are nested deeper than `depth`.
fn convert(node: Node<'_, '_>, depth: usize) -> Option<Value> {
    let attributes =
        node.attributes().map(|attribute| (attribute.name().into(), attribute.value().into()));
    let (mut fields, tag) = (Map::from_iter(attributes), node.tag_name().name());
    match tag {
        "layer" => _ = fields.insert("type".into(), "tilelayer".into()),
        "objectgroup" | "group" | "imagelayer" | "map" => {
            _ = fields.insert("type".into(), tag.into())
        }
        "property" => _ = fields.entry("value").or_insert(node.text().into()),
        "data" | "chunk" => _ = fields.insert("data".into(), tile_data(node)),
        _ => {}
    }
    for child in node.children().filter(Node::is_element) {
        let (name, mut value) = (child.tag_name().name(), convert(child, depth.checked_sub(1)?)?);
        let mut list = |key: &str, value: Value| match fields.get_mut(key) {
            Some(Value::Array(list)) => list.push(value),
            _ => _ = fields.insert(key.into(), json!([value])),
        };
        match (tag, name) {
            ("data" | "chunk", "tile") => {}
            ("tile", "objectgroup") | ("template", _) | (_, "tileoffset" | "text") => {
                fields.insert(name.into(), value);
            }
            (_, "layer" | "objectgroup" | "group" | "imagelayer") => list("layers", value),
            (_, "tileset" | "tile" | "object" | "chunk") => list(&format!("{name}s"), value),
            (_, "property") => list("properties", value),
            (_, "properties" | "data") => fields.append(value.as_object_mut()?),
            (_, "ellipse" | "capsule" | "point") => _ = fields.insert(name.into(), true.into()),
            (_, "image") => {
                fields.extend(
                    ["width", "height"].map(|key| (format!("image{key}"), value[key].take())),
                );
            }
            (_, "polygon" | "polyline") => {
                let points = Element(&value).text("points").split_whitespace();
                let points = points.map(|point| point.split_once(',').unwrap_or((point, "")));
                fields
                    .insert(name.into(), points.map(|(x, y)| json!({ "x": x, "y": y })).collect());
            }
            _ => {}
        }
    }
    Some(Value::Object(fields))
}

/// The oldest format has an element for each tile, and the others have text.
fn tile_data(node: Node<'_, '_>) -> Value {
    let tiles = node.children().filter(|child| child.has_tag_name("tile"));
    let ids = Vec::from_iter(tiles.map(|tile| tile.attribute("gid").unwrap_or("0")));
    if ids.is_empty() { node.text().unwrap_or_default().into() } else { ids.join(",").into() }
}
