//! Reads a Tiled map. Its x is x, its y is z, and its floor is at the height 0.
//!
//! The crate `tiled` is not used, because it reads no JSON, names no lines, and unpacks a layer to
//! any size.

mod document;
mod library;
mod plan;
mod shapes;
mod tiles;

use std::collections::BTreeMap;
use std::path::Path;

use tickshard_proto::limits::COORDINATE;
use tickshard_space::map::{Blueprint, Extent, Object, Spot, UNIT, Unfit};

use crate::{Error, Options};
use document::Element;
use library::{Instance, Library, Tilesets};
use plan::Plan;
use shapes::{Figure, Pixel};

/// All layers together have at most this many cells.
const MOST_CELLS: f64 = 16_777_216.0;
const MOST_OBJECTS: usize = 100_000;
/// One of these words in a layer's name, or in the class of anything, makes that a wall.
const WALL_WORDS: [&str; 7] =
    ["blocked", "collision", "collider", "collide", "obstacle", "solid", "wall"];

pub fn read(path: &Path, text: &str, options: &Options) -> Result<Blueprint, Error> {
    let document = document::parse(path, text)?;
    blueprint(path, Element(&document), options).map_err(|problem| Error::new(path, problem))
}

fn blueprint(path: &Path, map: Element<'_>, options: &Options) -> Result<Blueprint, String> {
    let cell = map.pair(["tilewidth", "tileheight"])?;
    match map.text("orientation") {
        "orthogonal" if cell.iter().all(|&side| side > 0.0) => {}
        "" | "orthogonal" => {
            return Err("expected a Tiled map, with its orientation and its tiles' size".into());
        }
        other => {
            return Err(format!("the map is {other:?}, and only an orthogonal one can be read"));
        }
    }
    let mut library = Library::default();
    let tilesets = &library.tilesets(path, map.children("tilesets"))?;
    let (plan, objects, scale) = (Plan::default(), Vec::new(), options.tile_size / cell[0]);
    let mut reader =
        Reader { path, library, tilesets, cell, scale, cells: 0.0, drawn: None, plan, objects };
    map.children("layers").try_for_each(|layer| reader.layer(layer, Inherited::default()))?;

    // An infinite map ends where the drawing does.
    let [width, height] = map.pair(["width", "height"])?;
    let ground = match reader.drawn.filter(|_| map.is("infinite")) {
        Some(drawn) => drawn,
        None => Extent::around(
            reader.spots(&Figure::rectangle([0.0; 2], [width * cell[0], height * cell[1]]))?,
        ),
    };
    Ok(Blueprint {
        objects: reader.objects,
        ..reader.plan.finish(ground, options.radius() * UNIT)?
    })
}

/// What a layer has from the groups that it is in.
#[derive(Clone, Copy, Default)]
struct Inherited {
    offset: Pixel,
    is_wall: bool,
}

struct Reader<'a> {
    path: &'a Path,
    library: Library,
    tilesets: &'a Tilesets,
    /// The size of a cell in pixels.
    cell: Pixel,
    /// The units in a pixel.
    scale: f64,
    /// How many cells the layers so far have had.
    cells: f64,
    /// The box around every tile and object so far.
    drawn: Option<Extent>,
    plan: Plan,
    objects: Vec<Object>,
}

impl Reader<'_> {
    fn layer(&mut self, layer: Element<'_>, from_groups: Inherited) -> Result<(), String> {
        let in_layer = |problem: String| format!("layer {}: {problem}", layer.title());
        let own_offset = layer.pair(["offsetx", "offsety"]).map_err(in_layer)?;
        let is_wall = wall_property(&layer.properties()).unwrap_or(
            from_groups.is_wall
                || names_wall(layer.text("name"))
                || names_wall(layer.text("class")),
        );
        let own = Inherited {
            offset: [0, 1].map(|axis| from_groups.offset[axis] + own_offset[axis]),
            is_wall,
        };
        match layer.text("type") {
            "group" => layer.children("layers").try_for_each(|inner| self.layer(inner, own)),
            "objectgroup" => layer.children("objects").try_for_each(|object| {
                let read = self.object(object, layer.text("name"), own);
                read.map_err(|problem| format!("object {}: {problem}", object.title()))
            }),
            // A layer of an infinite map that has no tiles has no chunks either.
            "tilelayer"
                if layer.has("chunks")
                    || layer.0["data"].as_str().is_some_and(|data| data.trim().is_empty()) =>
            {
                layer.children("chunks").try_for_each(|chunk| self.tiles(layer, chunk, own))
            }
            "tilelayer" => self.tiles(layer, layer, own),
            _ => Ok(()),
        }
        .map_err(in_layer)
    }

    fn tiles(
        &mut self,
        layer: Element<'_>,
        chunk: Element<'_>,
        own: Inherited,
    ) -> Result<(), String> {
        let [left, top] = chunk.pair(["x", "y"])?;
        let [width, height] = chunk.pair(["width", "height"])?.map(|side| side.max(0.0).floor());
        self.cells += width * height;
        if self.cells > MOST_CELLS {
            return Err(format!("the map's layers have over {MOST_CELLS} cells together"));
        }
        let (ids, cell) = (tiles::decode(layer, chunk, (width * height) as usize)?, self.cell);
        let runs = ids.chunks(width.max(1.0) as usize).zip(0..).flat_map(|(row, y)| {
            row.chunk_by(|a, b| a == b).scan(0, move |x, run| {
                *x += run.len() as u32;
                Some((run[0], *x - run.len() as u32..*x, y))
            })
        });
        for (id, columns, y) in runs.filter(|&(id, ..)| id != 0) {
            let corner = |x: u32| {
                let at = [left + f64::from(x), top + f64::from(y)];
                [0, 1].map(|axis| own.offset[axis] + at[axis] * cell[axis])
            };
            let run =
                Figure::rectangle(corner(columns.start), [columns.len() as f64 * cell[0], cell[1]]);
            let stamp = self.tilesets.stamp(id)?;
            self.note_drawn(&run)?;
            match wall_property(&stamp.tile.properties) {
                Some(false) => {}
                _ if !stamp.tile.shapes.is_empty() => {
                    let shapes = columns.flat_map(|x| {
                        stamp.in_cell(cell).map(move |shape| shape.shifted(corner(x)))
                    });
                    { shapes }.try_for_each(|shape| self.add(&shape, None))?;
                }
                None if !own.is_wall && !names_wall(&stamp.tile.class) => {}
                _ => self.add(&run, None)?,
            }
        }
        Ok(())
    }

    fn object(&mut self, object: Element<'_>, layer: &str, own: Inherited) -> Result<(), String> {
        let Instance { object, tile_from } = self.library.instance(self.path, object)?;
        let (object, mut marked) = (Element(&object), Object::default());
        let (outline, shapes) = if object.has("gid") {
            let of_template = tile_from.map(|(template, file)| {
                self.library.tilesets(&file, std::iter::once(Element(&template).child("tileset")))
            });
            let of_template = of_template.transpose()?;
            let stamp =
                of_template.as_ref().unwrap_or(self.tilesets).stamp(object.number("gid")? as u32)?;
            (marked.class, marked.properties) =
                (stamp.tile.class.clone(), stamp.tile.properties.clone());
            let (outline, shapes) = stamp.as_object(object.pair(["width", "height"])?);
            let shapes = shapes.map(|shape| Ok(shape.placed_as(object)?.shifted(own.offset)));
            (outline.placed_as(object)?.shifted(own.offset), shapes.collect::<Result<_, String>>()?)
        } else {
            (Figure::of(object)?.shifted(own.offset), Vec::new())
        };
        (marked.name, marked.layer) = (object.text("name").into(), layer.into());
        marked.properties.extend(object.properties());
        if !object.class().is_empty() {
            marked.class = object.class().into();
        }

        let is_door = marked.class.eq_ignore_ascii_case("door");
        if is_door && (marked.name.is_empty() || matches!(outline, Figure::Point(_))) {
            return Err("a door needs an outline, and a name by which the rules can shut it".into());
        }
        let is_wall = wall_property(&marked.properties)
            .unwrap_or(own.is_wall || names_wall(&marked.class) || !shapes.is_empty());
        if is_door || is_wall {
            let solids = if shapes.is_empty() { std::slice::from_ref(&outline) } else { &shapes };
            solids.iter().try_for_each(|solid| self.add(solid, is_door.then_some(&marked.name)))?;
        }
        self.mark(marked, &outline)
    }

    fn mark(&mut self, mut object: Object, figure: &Figure) -> Result<(), String> {
        if self.objects.len() == MOST_OBJECTS {
            return Err(format!("the map has over {MOST_OBJECTS} objects"));
        }
        let spots = self.note_drawn(figure)?;
        let position = |spot: Spot| [spot.units()[0] as f32, 0.0, spot.units()[1] as f32];
        let Extent { low, high } = Extent::around(spots.iter().copied());
        object.position = position((low + high).times(0.5));
        if !matches!(figure, Figure::Point(_)) {
            object.outline = spots.into_iter().map(position).collect();
        }
        self.objects.push(object);
        Ok(())
    }

    fn add(&mut self, figure: &Figure, door: Option<&str>) -> Result<(), String> {
        self.plan.add(self.spots(figure)?, matches!(figure, Figure::Area(_)), door)
    }

    fn note_drawn(&mut self, figure: &Figure) -> Result<Vec<Spot>, String> {
        let spots = self.spots(figure)?;
        let before = self.drawn.into_iter().flat_map(|drawn| [drawn.low, drawn.high]);
        self.drawn = Some(Extent::around(before.chain(spots.iter().copied())));
        Ok(spots)
    }

    fn spots(&self, figure: &Figure) -> Result<Vec<Spot>, String> {
        let spots = figure.pixels().iter().map(|pixel| {
            let at = pixel.map(|pixels| pixels * self.scale);
            at.iter().all(|at| at.abs() <= COORDINATE.into()).then(|| Spot::at(at))
        });
        spots.collect::<Option<_>>().ok_or_else(|| Unfit::TooWide.to_string())
    }
}

/// Whether a name has one of the words for a wall, in any letter case and also as a plural.
/// `No Collision` has none.
fn names_wall(name: &str) -> bool {
    // `CollisionLayer` and `wall_2` both have two words.
    let spaced = name.chars().zip(" ".chars().chain(name.chars())).flat_map(|(letter, before)| {
        (letter.is_uppercase() && before.is_lowercase()).then_some(' ').into_iter().chain([letter])
    });
    let spaced = String::from_iter(spaced).to_lowercase();
    let words = spaced.split(|letter: char| !letter.is_alphabetic());
    let mut words = words.take_while(|word| !["no", "non", "not"].contains(word));
    words.any(|word| WALL_WORDS.contains(&word.strip_suffix('s').unwrap_or(word)))
}

/// A property such as `collides` has the last word on whether something is a wall.
fn wall_property(properties: &BTreeMap<String, String>) -> Option<bool> {
    let mut named = properties.iter().filter(|(name, _)| names_wall(name));
    named.find_map(|(_, value)| value.to_lowercase().parse().ok())
}
