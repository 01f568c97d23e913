//! The tilesets and the templates that a map uses, which may be in files of their own.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::document::{self, Element};
use super::shapes::{Figure, Pixel};

// A tile's id has these flags in its highest bits.
const FLIPPED_ACROSS: u32 = 1 << 31;
const FLIPPED_DOWN: u32 = 1 << 30;
const TRANSPOSED: u32 = 1 << 29;
const ID_BITS: u32 = (1 << 28) - 1;

#[derive(Default)]
pub struct Tile {
    pub class: String,
    pub properties: BTreeMap<String, String>,
    /// What has been drawn in the collision editor, from the top left of the image.
    pub shapes: Vec<Figure>,
    size: Pixel,
}

struct Tileset {
    /// The tiles that the file has anything to say about.
    tiles: HashMap<u32, Tile>,
    plain: Tile,
    offset: Pixel,
    /// Which point of a tile an object's x and y give, as shares of its width and height.
    anchor: Pixel,
    fills_cell: bool,
}

/// Tilesets, each with the global id of its first tile, in the order of those.
pub struct Tilesets(Vec<(u32, Rc<Tileset>)>);

/// A tile, as one cell or object shows it.
pub struct Stamp<'a> {
    pub tile: &'a Tile,
    tileset: &'a Tileset,
    id: u32,
}

impl Tilesets {
    pub fn stamp(&self, id: u32) -> Result<Stamp<'_>, String> {
        let number = id & ID_BITS;
        let later = self.0.partition_point(|&(first, _)| first <= number);
        let (first, tileset) =
            self.0[..later].last().ok_or_else(|| format!("no tileset has tile {number}"))?;
        Ok(Stamp {
            tile: tileset.tiles.get(&(number - first)).unwrap_or(&tileset.plain),
            tileset,
            id,
        })
    }
}

impl Stamp<'_> {
    /// The tile's shapes in the cell of this `size` whose top left is the origin. A tile that is
    /// larger than its cell reaches up and to the right.
    pub fn in_cell(&self, cell: Pixel) -> impl Iterator<Item = Figure> {
        let [width, height] = self.tile.size;
        let turned = if self.id & TRANSPOSED == 0 { [width, height] } else { [height, width] };
        let size = if self.tileset.fills_cell { cell } else { turned };
        self.shapes_in([0.0, cell[1] - size[1]], size)
    }

    /// The outline of an object that shows the tile, and the tile's shapes, before it is placed.
    pub fn as_object(&self, size: Pixel) -> (Figure, impl Iterator<Item = Figure>) {
        let size = if size == [0.0; 2] { self.tile.size } else { size };
        let corner = [0, 1].map(|axis| -self.tileset.anchor[axis] * size[axis]);
        (Figure::rectangle(corner, size).shifted(self.tileset.offset), self.shapes_in(corner, size))
    }

    fn shapes_in(&self, corner: Pixel, size: Pixel) -> impl Iterator<Item = Figure> {
        let place = move |at: Pixel| {
            let [x, y] = [0, 1].map(|axis| at[axis] / self.tile.size[axis]);
            let [x, y] = if self.id & TRANSPOSED == 0 { [x, y] } else { [y, x] };
            let flipped =
                |share: f64, flag: u32| if self.id & flag == 0 { share } else { 1.0 - share };
            let shares = [flipped(x, FLIPPED_ACROSS), flipped(y, FLIPPED_DOWN)];
            [0, 1].map(|axis| corner[axis] + shares[axis] * size[axis] + self.tileset.offset[axis])
        };
        self.tile.shapes.iter().map(move |shape| shape.clone().map(place))
    }
}

/// Reads each file once.
#[derive(Default)]
pub struct Library {
    templates: HashMap<PathBuf, Rc<Value>>,
    tilesets: HashMap<PathBuf, Rc<Tileset>>,
}

/// An object with all that it has from its template.
pub struct Instance {
    pub object: Value,
    /// If its tile is the template's, this is the template and its path, which name the tileset.
    pub tile_from: Option<(Rc<Value>, PathBuf)>,
}

impl Library {
    /// Reads the tilesets that the file at `path` lists.
    pub fn tilesets<'a>(
        &mut self,
        path: &Path,
        entries: impl Iterator<Item = Element<'a>>,
    ) -> Result<Tilesets, String> {
        let mut tilesets = Vec::new();
        for entry in entries {
            let file = path.with_file_name(entry.text("source"));
            let tileset = match self.tilesets.get(&file) {
                _ if !entry.has("source") => self.tileset(path, entry)?,
                Some(known) => known.clone(),
                None => {
                    let tileset = self.tileset(&file, Element(&open(&file)?));
                    let tileset =
                        tileset.map_err(|problem| format!("{}: {problem}", file.display()))?;
                    self.tilesets.entry(file).or_insert(tileset).clone()
                }
            };
            tilesets.push((entry.number("firstgid")? as u32, tileset));
        }
        tilesets.sort_by_key(|&(first, _)| first);
        Ok(Tilesets(tilesets))
    }

    /// Lays an object of the file at `path` over its template.
    pub fn instance(&mut self, path: &Path, own: Element<'_>) -> Result<Instance, String> {
        if !own.has("template") {
            return Ok(Instance { object: own.0.clone(), tile_from: None });
        }
        let file = path.with_file_name(own.text("template"));
        if !self.templates.contains_key(&file) {
            self.templates.insert(file.clone(), Rc::new(open(&file)?));
        }
        let template = self.templates[&file].clone();
        let base = Element(&template).child("object");
        let mut object = base.0.as_object().ok_or("its template has no object")?.clone();
        object.extend(own.0.as_object().cloned().unwrap_or_default());
        let properties = base.children("properties").chain(own.children("properties"));
        object.insert("properties".into(), properties.map(|property| property.0.clone()).collect());
        let has_tile = base.has("gid") && !own.has("gid");
        Ok(Instance { object: object.into(), tile_from: has_tile.then_some((template, file)) })
    }

    fn tileset(&mut self, path: &Path, tileset: Element<'_>) -> Result<Rc<Tileset>, String> {
        let (size, mut tiles) = (tileset.pair(["tilewidth", "tileheight"])?, HashMap::new());
        if size.iter().any(|&side| side <= 0.0) {
            return Err("expected a tileset with a `tilewidth` and a `tileheight`".into());
        }
        for tile in tileset.children("tiles") {
            let shapes = tile
                .child("objectgroup")
                .children("objects")
                .map(|shape| Figure::of(Element(&self.instance(path, shape)?.object)));
            let shapes = shapes.collect::<Result<_, _>>();
            let shapes = shapes.map_err(|problem| format!("tile {}: {problem}", tile.title()))?;
            let own_size = tile.pair(["imagewidth", "imageheight"])?;
            let size = if own_size.contains(&0.0) { size } else { own_size };
            let (class, properties) = (tile.class().into(), tile.properties());
            tiles.insert(tile.number("id")? as u32, Tile { class, properties, shapes, size });
        }
        let anchor = match tileset.text("objectalignment") {
            "" | "unspecified" => [0.0, 1.0],
            named => [["left", "right"], ["top", "bottom"]].map(|ends| {
                ends.iter().position(|end| named.contains(end)).map_or(0.5, |end| end as f64)
            }),
        };
        Ok(Rc::new(Tileset {
            tiles,
            plain: Tile { size, ..Tile::default() },
            offset: tileset.child("tileoffset").pair(["x", "y"])?,
            anchor,
            fills_cell: tileset.text("tilerendersize") == "grid",
        }))
    }
}

fn open(file: &Path) -> Result<Value, String> {
    crate::read(file)
        .and_then(|text| document::parse(file, &text))
        .map_err(|error| error.to_string())
}
