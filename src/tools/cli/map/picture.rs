//! A map from above as SVG, with x to the right and z downward, as Tiled and Blender show it.

use std::collections::BTreeMap;

use tickshard_proto::walls::Outline;
use tickshard_space::map::{Face, Map, Spot};

use super::paths::Found;

/// The picture's longer side, in pixels.
const PIXELS: f64 = 1200.0;
/// Floors are drawn from the lowest up, in this many shades.
const SHADES: i64 = 24;
const STYLE: &str = "\
path { fill: none; stroke-linejoin: round; vector-effect: non-scaling-stroke }
.wall { stroke: #10151c; stroke-width: 1.2 } .face { stroke: #8d9bb0 } .door { stroke: #e5484d; stroke-width: 2 }
.object { stroke: #9b5de5; stroke-width: 1.5; stroke-linecap: round } .point { stroke-width: 8 }
.path { stroke: #1769e0; stroke-opacity: 0.55; stroke-width: 1.5 } text { fill: #6a2fb8; font-family: sans-serif }";

/// Higher floors are lighter, and those that the main island has no way to are orange.
pub fn draw(map: &Map, paths: &[Found]) -> String {
    let (mesh, walls) = (map.mesh(), map.walls());
    let (low, size) = (mesh.extent().low.units(), (mesh.extent().high - mesh.extent().low).units());
    let margin = size[0].max(size[1]) / 30.0;
    let ([left, top], [width, height]) =
        (low.map(|at| at - margin), size.map(|side| side + 2.0 * margin));
    let scale = PIXELS / width.max(height);
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="{left} {top} {width} {height}" width="{:.0}" height="{:.0}">"#,
            width * scale,
            height * scale
        ),
        format!("<style>{STYLE}</style>"),
        format!(
            r##"<rect x="{left}" y="{top}" width="{width}" height="{height}" fill="#39424e"/>"##
        ),
    ];
    parts.extend(floors(map));
    let outline = |class: &str, line: &Outline| {
        let class = if line.door.is_some() { "door" } else { class };
        shape(class, &line_through(line.points.iter().map(|&point| Spot::from(point).units())))
    };
    parts.extend(walls.faces.iter().map(|line| outline("face", line)));
    parts.extend(walls.outlines.iter().map(|line| outline("wall", line)));
    for object in map.objects() {
        let flat = |[x, _, z]: [f32; 3]| [x, z].map(f64::from);
        parts.push(match object.outline.is_empty() {
            true => shape("object point", &line_through([flat(object.position); 2])),
            false => {
                shape("object", &(line_through(object.outline.iter().copied().map(flat)) + "Z"))
            }
        });
        let ([x, z], name) = (flat(object.position), escaped(&object.name));
        let text = format!(
            r#"<text transform="translate({x} {z}) scale({})" x="7" y="4" font-size="13">{name}</text>"#,
            1.0 / scale
        );
        parts.extend((!name.is_empty()).then_some(text));
    }
    let found = paths.iter().flatten();
    parts.extend(
        found.map(|path| shape("path", &line_through(path.iter().map(|place| place.spot.units())))),
    );
    parts.join("\n") + "\n</svg>\n"
}

fn floors(map: &Map) -> impl Iterator<Item = String> {
    let (islands, mesh) = (map.islands(), map.mesh());
    let mainland = islands[map.middle().triangle() as usize];
    let height = |face: &Face| face.heights.iter().copied().map(i64::from).sum::<i64>();
    let [low, high] = [i64::min, i64::max]
        .map(|pick| mesh.faces().map(|face| height(&face)).reduce(pick).unwrap_or(0));
    let mut layers: BTreeMap<(i64, bool), String> = BTreeMap::new();
    for (face, island) in mesh.faces().zip(islands) {
        let shade = SHADES - (high - height(&face)) * SHADES / (high - low).max(1);
        *layers.entry((shade, island == mainland)).or_default() +=
            &(line_through(face.corners.map(Spot::units)) + "Z");
    }
    layers.into_iter().map(|((shade, is_mainland), outline)| {
        let colour = format!("hsl({} 45% {}%)", if is_mainland { 120 } else { 30 }, 40 + 2 * shade);
        // A roof must not hide the rooms under it.
        let opacity = if is_mainland { 1.0 } else { 0.7 };
        format!(
            r#"<path style="fill: {colour}; stroke: {colour}; stroke-width: 0.5; opacity: {opacity}" d="{outline}"/>"#
        )
    })
}

fn shape(class: &str, outline: &str) -> String {
    format!(r#"<path class="{class}" d="{outline}"/>"#)
}

fn line_through(points: impl IntoIterator<Item = [f64; 2]>) -> String {
    points.into_iter().fold("M".into(), |line, [x, z]| line + &format!("{x:.2},{z:.2} "))
}

/// XML cannot hold control characters, even as references.
fn escaped(text: &str) -> String {
    let kept = text
        .chars()
        .filter(|&letter| !letter.is_control() && !matches!(letter, '\u{fffe}' | '\u{ffff}'));
    String::from_iter(kept).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
