//! Tiled maps, in each way that Tiled saves them. A tile is 10 pixels wide.

mod common;

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use common::{length, place, problem, read};
use flate2::Compression;
use serde_json::json;
use tickshard_maps::{Map, Options};
use tickshard_space::map::Doors;

/// Tile 1 is plain, 2 has a shape in its top left, 3 collides by a property, and 4 never does.
const TILES: &str = r#"name="t" tilewidth="10" tileheight="10">
  <tile id="1"><objectgroup><object x="0" y="0" width="8" height="3"/></objectgroup></tile>
  <tile id="2"><properties><property name="collides" type="bool" value="true"/></properties></tile>
  <tile id="3"><properties><property name="collides" type="bool" value="false"/></properties></tile>
</tileset>"#;

fn tmx(infinite: u32, layers: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<map orientation=\"orthogonal\" width=\"3\" height=\"2\" tilewidth=\"10\" tileheight=\"10\" \
         infinite=\"{infinite}\">\n<tileset firstgid=\"1\" {TILES}\n{layers}\n</map>\n"
    )
}

fn layer(name: &str, data: &str) -> String {
    format!(r#"<layer id="7" name="{name}" width="3" height="2">{data}</layer>"#)
}

fn csv(name: &str, ids: &str) -> String {
    tmx(0, &layer(name, &format!(r#"<data encoding="csv">{ids}</data>"#)))
}

fn objects(name: &str, objects: &str) -> String {
    tmx(0, &format!(r#"<objectgroup id="2" name="{name}">{objects}</objectgroup>"#))
}

fn map(text: &str) -> Map {
    read("map.tmx", text, Options::default())
}

fn is_floor(map: &Map, [x, z]: [f64; 2]) -> bool {
    place(map, [x, 0.0, z]).is_some()
}

/// The middle of each of the six cells, as `.` or `#`.
fn cells(map: &Map) -> String {
    let cell = |index: u32| is_floor(map, [f64::from(index % 3) + 0.5, f64::from(index / 3) + 0.5]);
    (0..6).map(|index| if cell(index) { '.' } else { '#' }).collect()
}

fn packed(bytes: &[u8], compression: &str) -> String {
    let (mut zlib, mut gzip) = (
        flate2::write::ZlibEncoder::new(Vec::new(), Compression::fast()),
        flate2::write::GzEncoder::new(Vec::new(), Compression::fast()),
    );
    BASE64_STANDARD.encode(match compression {
        "zlib" => zlib.write_all(bytes).and_then(|()| zlib.finish()).unwrap(),
        "gzip" => gzip.write_all(bytes).and_then(|()| gzip.finish()).unwrap(),
        "zstd" => {
            ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
        }
        _ => bytes.into(),
    })
}

#[test]
fn a_layer_is_the_same_in_every_encoding_of_both_formats() {
    let ids = [0_u32, 1, 0, 0, 0, 1];
    let (bytes, tags) = (
        ids.map(u32::to_le_bytes).concat(),
        "<tile/><tile gid=\"1\"/><tile/><tile/><tile/><tile gid=\"1\"/>",
    );
    let json = |data, encoding, compression| {
        let layer = json!({ "type": "tilelayer", "name": "Walls", "width": 3, "height": 2, "data": data, "encoding": encoding, "compression": compression });
        let tileset = json!({ "firstgid": 1, "tilewidth": 10, "tileheight": 10 });
        json!({ "orientation": "orthogonal", "width": 3, "height": 2, "tilewidth": 10, "tileheight": 10, "tilesets": [tileset], "layers": [layer] }).to_string()
    };
    let mut texts = vec![
        csv("Walls", "\r\n0,1,0,\r\n0,0,1\r\n"),
        tmx(0, &layer("Walls", &format!("<data>{tags}</data>"))),
        json(json!(ids), "csv", ""),
    ];
    for compression in ["", "zlib", "gzip", "zstd"] {
        let data = packed(&bytes, compression);
        texts.push(tmx(
            0,
            &layer(
                "Walls",
                &format!(
                    "<data encoding=\"base64\" compression=\"{compression}\">\n {data}\n</data>"
                ),
            ),
        ));
        texts.push(json(data.into(), "base64", compression));
    }
    for text in texts {
        assert_eq!(cells(&map(&text)), ".#...#", "{text}");
    }
}

#[test]
fn a_tile_is_a_wall_by_its_layer_its_group_its_shapes_or_its_property() {
    for (name, expected) in [
        ("Ground", "..#..."),
        ("wallpaper", "..#..."),
        ("CollisionLayer", "#.#..."),
        ("obstacles 2", "#.#..."),
    ] {
        let map = map(&csv(name, "1,2,3,4,0,0"));
        assert_eq!((&*cells(&map), is_floor(&map, [1.5, 0.2])), (expected, false), "{name}");
    }
    let inner = layer("Trees", r#"<data encoding="csv">1,0,0,0,0,0</data>"#);
    let group =
        tmx(0, &format!(r#"<group name="collision" offsetx="10" offsety="10">{inner}</group>"#));
    assert_eq!(cells(&map(&group)), "....#.");
}

#[test]
fn a_tiles_shapes_are_flipped_with_it() {
    let (across, down, diagonal) = (1_u32 << 31, 1 << 30, 1 << 29);
    // The shape is 8 by 3, and this spot is near its far end.
    for (flags, wall) in [
        (0, [0.7, 0.1]),
        (across, [0.3, 0.1]),
        (down, [0.7, 0.9]),
        (diagonal, [0.1, 0.7]),
        (diagonal | across, [0.9, 0.7]),
    ] {
        let map = map(&csv("Ground", &format!("{},0,0,0,0,0", 2 | flags)));
        let opposite = wall.map(|at| 1.0 - at);
        assert_eq!((is_floor(&map, wall), is_floor(&map, opposite)), (false, true), "{flags:x}");
    }
}

#[test]
fn an_infinite_map_reaches_as_far_as_its_tiles_also_before_the_origin() {
    let chunk = |x, ids| format!(r#"<chunk x="{x}" y="-16" width="2" height="2">{ids}</chunk>"#);
    let data =
        format!("<data encoding=\"csv\">\n{}{}</data>", chunk(-16, "1,3,1,1"), chunk(0, "1,0,0,0"));
    let map = map(&tmx(1, &(layer("Ground", &data) + &layer("Empty", "<data encoding=\"csv\"/>"))));
    let extent = map.mesh().extent();
    assert_eq!([extent.low.units(), extent.high.units()], [[-16.0, -16.0], [1.0, -14.0]]);
    assert_eq!([-15.5, -14.5, -13.5].map(|x| is_floor(&map, [x, -15.5])), [true, false, true]);
}

#[test]
fn objects_of_every_shape_are_walls_in_a_layer_of_walls_or_by_their_class() {
    for (object, expected) in [
        (r#"<object x="10" y="0" width="10" height="10"/>"#, ".#...."),
        (r#"<object x="20" y="0" width="20" height="10" rotation="90"/>"#, ".#..#."),
        (r#"<object x="0" y="0" width="30" height="10"><ellipse/></object>"#, "###..."),
        (r#"<object x="0" y="0"><polygon points="0,0 0,20 12,10"/></object>"#, "#..#.."),
        (r#"<object x="0" y="15"><polyline points="0,0 18,0"/></object>"#, "...##."),
        (r#"<object gid="1" x="20" y="20" width="10" height="10"/>"#, ".....#"),
        (r#"<object x="5" y="5"><point/></object>"#, "......"),
    ] {
        assert_eq!(cells(&map(&objects("Collisions", object))), expected, "{object}");
        assert_eq!(
            cells(&map(&objects("Things", &object.replace("<object", "<object class=\"Wall\"")))),
            expected
        );
        assert_eq!(cells(&map(&objects("Things", object))), "......");
    }
}

#[test]
fn objects_are_there_for_the_rules_with_their_templates_and_tilesets_from_other_files() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("parts")).unwrap();
    let template = r#"<template><tileset firstgid="1" source="tiles.tsx"/><object name="chest" type="loot" gid="2" width="10" height="10">
        <properties><property name="gold" type="int" value="5"/><property name="trapped" value="no"/></properties></object></template>"#;
    let own = r#"<object template="parts/chest.tx" x="10" y="20"><properties><property name="gold" value="9"/></properties></object>"#;
    let text =
        objects("Things", &format!(r#"{own}<object name="start" x="5" y="5"><point/></object>"#));
    for (name, text) in [
        ("parts/tiles.tsx", format!("\u{feff}<tileset {TILES}")),
        ("parts/chest.tx", template.into()),
        ("map.tmx", text),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let map = tickshard_maps::load(
        folder.path().join("map.tmx"),
        &Options { tile_size: 2.0, ..Options::default() },
    )
    .unwrap();
    let [chest, start] = map.objects() else { panic!() };
    assert_eq!(
        (&*chest.name, &*chest.class, &*chest.layer, chest.position),
        ("chest", "loot", "Things", [3.0, 0.0, 3.0])
    );
    assert_eq!(Vec::from_iter(chest.properties.values()), ["9", "no"]);
    assert_eq!([[2.5, 9.0, 3.5], [1.5, 0.0, 3.5]].map(|at| chest.contains(at)), [true, false]);
    assert_eq!(
        (start.position, start.outline.len(), is_floor(&map, [3.0, 2.2])),
        ([1.0, 0.0, 1.0], 0, false)
    );
    assert_eq!(Map::unpack(&map.pack()).unwrap().objects(), map.objects());
}

#[test]
fn a_door_lets_walkers_through_until_it_is_shut_and_keeps_them_at_their_radius() {
    let text = objects(
        "Things",
        r#"<object name="gate" type="door" x="14" y="-5" width="2" height="30"/>"#,
    );
    let map = read("map.tmx", &text, Options { radius: Some(0.2), ..Options::default() });
    let ends = [[0.5, 0.0, 1.0], [2.5, 0.0, 1.0]];
    assert_eq!((length(&map, ends), map.door("GATE").is_some()), (Some(2.0), true));
    let ([from, to], shut) = (ends.map(|end| place(&map, end).unwrap()), &Doors::all_shut(1));
    assert_eq!(
        (map.path(shut, [from, to]), map.mesh().slide(from, to.spot, shut).spot.units()),
        (None, [1.2, 1.0])
    );
}

#[test]
fn a_broken_map_is_refused_with_its_line_or_its_layer_and_object() {
    let bomb = packed(&vec![0; 20 << 20], "zlib");
    for (text, expected) in [
        (csv("Walls", "0,1").replace("</layer>", "</lair>"), "map.tmx, line 8: "),
        ("{\n\"layers\": [,]}".into(), "map.tmx, line 2: "),
        (csv("Walls", "0,1"), "map.tmx: layer 7 \"Walls\": expected 6 tiles, and there are 2"),
        (
            csv("Walls", "0,1,x"),
            "map.tmx: layer 7 \"Walls\": expected a whole number for each tile",
        ),
        (
            objects("A", r#"<object id="4" x="far"/>"#),
            "map.tmx: layer 2 \"A\": object 4: expected a number as `x`",
        ),
        (
            objects("A", r#"<object id="4" x="1e9"/>"#),
            "map.tmx: layer 2 \"A\": object 4: the map reaches beyond 100000 units",
        ),
        (
            objects("A", r#"<object id="4" template="gone.tx"/>"#),
            "map.tmx: layer 2 \"A\": object 4: gone.tx: ",
        ),
        (
            objects("A", r#"<object id="4" type="door" width="9" height="9"/>"#),
            "map.tmx: layer 2 \"A\": object 4: a door needs",
        ),
        (csv("Walls", "1,1,1,1,1,1"), "map.tmx: the map has no floor to walk on"),
        (
            csv("A", "0").replace("orthogonal", "isometric"),
            "map.tmx: the map is \"isometric\", and only an orthogonal",
        ),
        (
            csv("A", "0").replace("\"3\" height=\"2\">", "\"5000\" height=\"5000\">"),
            "map.tmx: layer 7 \"A\": the map's layers have over",
        ),
        (
            tmx(
                0,
                &layer(
                    "A",
                    &format!(r#"<data encoding="base64" compression="zlib">{bomb}</data>"#),
                ),
            ),
            "map.tmx: layer 7 \"A\": expected 6 tiles, and there are more",
        ),
        (tmx(0, &("<group>".repeat(100_000) + &"</group>".repeat(100_000))), "map.tmx"),
    ] {
        let found = problem("map.tmx", &text, Options::default());
        assert!(found.starts_with(expected), "{found}");
    }
}
