//! Navmeshes and levels, as tools really save them.

mod common;

use std::collections::BTreeSet;
use std::fmt::Write;

use common::{length, problem, read};
use tickshard_maps::Options;
use tickshard_space::Vec3;
use tickshard_space::map::{Doors, Spot};

/// An L of three squares of two units, with its inner corner at (2, 2).
const CLEAN: &str = "v 0 0 0\nv 2 0 0\nv 4 0 0\nv 0 0 2\nv 2 0 2\nv 4 0 2\nv 0 0 4\nv 2 0 4\n\
                     f 1 2 5 4\nf 2 3 6 5\nf 4 5 8 7\n";
const ROUND_THE_CORNER: [[f64; 3]; 2] = [[4.0, 0.0, 1.0], [1.0, 0.0, 4.0]];

#[test]
fn a_navmesh_is_the_same_however_it_was_saved() {
    let variants = [
        ("clean", CLEAN.into()),
        ("either winding", CLEAN.replace("f 2 3 6 5", "f 5 6 3 2")),
        ("both sides", format!("{CLEAN}f 4 5 2 1\n")),
        ("broken normals and a line that goes on", format!("vt 0\nvn -1.#IND00 0 0\n{}", CLEAN.replace("f 1 2 5 4", "f 1/9/9 2 \\\n5 4"))),
        ("one concave face", CLEAN[..CLEAN.find('f').unwrap()].to_owned() + "f 3 6 5 8 7 4 1 2\n"),
        ("Windows", format!("mtllib gone.mtl\nusemtl\nvt 0 0\nvn 0 1 0\n{CLEAN}l 1 8\n").replace("f 1 2 5 4", "f 1/1/1 2//1 5/1 4 # one").replace('\n', "\r\n")),
        (
            "repeated vertices, rounded anew, with negative indices between the blocks",
            "v 0 0 0\nv 2 0 0\nv 2 0 2\nv 0 0 2\nf -4 -3 -2 -1\nv 2.0000004 0 0\nv 4 0 0\nv 4 0 2\nv 1.9999996 0.001 2\n\
             f -4 -3 -2 -1\nv 0 0 2.0000004\nv 2 0 2\nv 2 0 4\nv 0 0 4\nf -4 -3 -2 -1\n".into(),
        ),
        ("a vertex in the middle of an edge", CLEAN.replace("f 1 2 5 4\nf 2 3 6 5", "f 1 3 6\nf 1 6 4")),
        ("a sliver that bridges that", CLEAN.replace("f 1 2 5 4\nf 2 3 6 5", "f 1 3 6\nf 1 6 4\nf 4 6 5\nf 1 1 2")),
        (
            "a step with its riser",
            CLEAN.replace("f 4 5 8 7\n", "v 0 0.3 2\nv 2 0.3 2\nv 2 0.3 4\nv 0 0.3 4\nf 4 5 10 9\nf 9 10 11 12\n"),
        ),
    ];
    for (name, text) in variants {
        let found = length(&read("map.OBJ", &text, Options::default()), ROUND_THE_CORNER);
        assert!(
            found.is_some_and(|found| (found - 2.0 * 5_f64.sqrt()).abs() < 1e-5),
            "{name}: {found:?}"
        );
    }
}

/// A floor of 10 by 4, a ramp along its far side, and at the top of that a floor over the first.
const STOREYS: &str = "v 0 0 0\nv 10 0 0\nv 10 0 4\nv 0 0 4\nf 1 2 3 4\n\
                       v 0 0 6\nv 2 0 6\nv 2 0 4\nf 4 7 6 5\nv 8 3 4\nv 8 3 6\nf 7 8 9 6\n\
                       v 10 3 4\nv 10 3 6\nf 8 10 11 9\nv 0 3 0\nv 10 3 0\nv 0 3 4\nf 12 13 10 14\n";

#[test]
fn floors_above_each_other_are_joined_only_by_their_ramp_also_with_a_radius() {
    let up = |radius| {
        let map = read(
            "map.obj",
            STOREYS,
            Options { radius: Some(radius), step: 0.0, ..Options::default() },
        );
        let along_the_floor = length(&map, [[1.0, 0.0, 2.0], [9.0, 0.0, 2.0]]);
        assert_eq!((along_the_floor, map.islands().iter().max()), (Some(8.0), Some(&0)));
        length(&map, [[5.0, 0.0, 2.0], [5.0, 3.0, 2.0]]).unwrap()
    };
    assert!((up(0.0) - (6.0 + 2.0 * 13_f64.sqrt())).abs() < 1e-6);
    assert!((up(0.0) + 2.0..up(0.0) + 4.0).contains(&up(0.5)), "{}", up(0.5));
}

#[test]
fn a_radius_keeps_walkers_from_the_walls_and_leaves_shots_alone() {
    let map = read("map.obj", CLEAN, Options { radius: Some(0.5), ..Options::default() });
    assert_eq!(length(&map, [[0.4, 0.0, 1.0], [1.0, 0.0, 1.0]]), None);
    assert_eq!(length(&map, [[0.5, 0.0, 1.0], [3.5, 0.0, 1.0]]), Some(3.0));
    assert_eq!(
        map.first_wall(Doors::OPEN, Vec3::new(1.0, 0.0, 3.0), Vec3::new(3.0, 0.0, 3.0)),
        Some(0.5)
    );
    let too_wide = problem("map.obj", CLEAN, Options { radius: Some(2.0), ..Options::default() });
    assert_eq!(
        too_wide,
        "map.obj: the map has no floor to walk on, for a walker with a radius of 2"
    );
}

/// A box that is closed on all sides, with its faces pointing outward.
fn block(name: &str, [x, y, z]: [f64; 3], [right, top, far]: [f64; 3]) -> String {
    let mut text = format!("o {name}\ng Cube\n");
    for corner in 0..8 {
        let pick = |bit: u32, low, high| if corner & bit == 0 { low } else { high };
        writeln!(text, "v {} {} {}", pick(1, x, right), pick(2, y, top), pick(4, z, far)).unwrap();
    }
    text + "f -8 -7 -3 -4\nf -6 -2 -1 -5\nf -8 -6 -5 -7\nf -4 -3 -1 -2\nf -8 -4 -2 -6\nf -7 -5 -1 -3\n"
}

/// A yard of 20 by 10. A wall of this height crosses it at x = 10, and has a door from z = 7 on.
fn yard(wall: f64) -> String {
    let floor = "v 0 0 0\nv 0 0 10\nv 20 0 10\nv 20 0 0\nf 1 2 3 4\n";
    floor.to_owned()
        + &block("doorpost", [9.5, 0.0, 0.0], [10.5, wall, 7.0])
        + &block("Door.001", [9.9, 0.0, 7.0], [10.1, 3.0, 10.0])
}

#[test]
fn a_level_is_baked_for_the_walkers_step_radius_and_height() {
    let (level, across) =
        (Options { level: true, ..Options::default() }, [[5.0, 0.0, 3.0], [15.0, 0.0, 3.0]]);
    let way = |text: &str, options| length(&read("level.obj", text, options), across);
    assert_eq!(way(&yard(0.3), level), Some(10.0));
    assert!((13.0..14.5).contains(&way(&yard(0.3), Options { step: 0.1, ..level }).unwrap()));
    assert_eq!(way(&yard(1.0), Options { radius: Some(1.6), ..level }), None);
    let with_lintel = yard(3.0) + &block("lintel", [9.5, 1.5, 7.0], [10.5, 3.0, 10.0]);
    assert_eq!(
        (way(&with_lintel, level), way(&with_lintel, Options { height: 1.2, ..level }).is_some()),
        (None, true)
    );
}

#[test]
fn a_level_is_baked_for_the_walkers_slope_with_either_winding() {
    for face in ["f 1 2 3 4", "f 4 3 2 1"] {
        let ramp = format!("v 0 0 0\nv 0 0 10\nv 10 6 10\nv 10 6 0\n{face}\n");
        let options = |slope| Options { level: true, slope, ..Options::default() };
        assert_eq!(
            length(&read("level.obj", &ramp, options(35.0)), [[2.0, 1.2, 5.0], [8.0, 4.8, 5.0]]),
            Some(6.0)
        );
        assert!(problem("level.obj", &ramp, options(25.0)).contains("no floor"));
    }
}

#[test]
fn nobody_walks_on_top_of_a_ceiling() {
    let room = "v 0 0 0\nv 0 0 9\nv 9 0 9\nv 9 0 0\nf 1 2 3 4\nv 0 4 0\nv 0 4 9\nv 9 4 9\nv 9 4 0\nf 8 7 6 5\n";
    let map = read("level.obj", room, Options { level: true, ..Options::default() });
    assert!(map.mesh().faces().all(|face| face.heights.iter().all(|&y| y < 20)));
}

#[test]
fn nobody_is_put_inside_a_block_or_on_the_roof() {
    let level = Options { level: true, ..Options::default() };
    let ground = block("ground", [0.0, -1.0, 0.0], [30.0, 0.0, 30.0]);
    let map = read(
        "level.obj",
        &(ground.clone() + &block("rock", [10.0, 0.0, 10.0], [20.0, 6.0, 20.0])),
        level,
    );
    let heights =
        map.mesh().near(Spot::at([15.0; 2]), 0.0).into_iter().map(|at| map.mesh().height(at) / 100);
    assert_eq!(Vec::from_iter(BTreeSet::from_iter(heights)), [6]);
    let map =
        read("level.obj", &(ground + &block("roof", [-2.0, 4.0, -2.0], [32.0, 4.4, 32.0])), level);
    assert!(map.mesh().height(map.middle()) < 20);
}

#[test]
fn a_path_is_found_on_a_mesh_that_is_too_fine_for_the_shortest() {
    let mut text =
        String::from_iter((0..181 * 181).map(|at| format!("v {} 0 {}\n", at % 181, at / 181)));
    for (x, z) in
        (0..180 * 180).map(|at| (at % 180, at / 180)).filter(|&(x, z)| x != 90 || z == 179)
    {
        let first = 1 + x + 181 * z;
        writeln!(text, "f {first} {} {} {}", first + 1, first + 182, first + 181).unwrap();
    }
    let map = read("map.obj", &text, Options::default());
    let ends = [[10.3, 0.0, 1.7], [170.7, 0.0, 1.7]].map(|at| common::place(&map, at).unwrap());
    let path = map.path(Doors::OPEN, ends).unwrap();
    assert!(path.windows(2).all(|leg| map.mesh().is_straight(leg[0], leg[1], Doors::OPEN)));
    let (found, shortest) =
        (tickshard_space::map::length(&path) / 1e6, 2.0 * 79.7_f64.hypot(177.3) + 1.0);
    assert!(found < 1.02 * shortest, "{found} for {shortest}");
}

#[test]
fn a_levels_shut_door_stops_walkers_and_shots_and_a_shot_passes_over_a_low_wall() {
    let map = read("level.obj", &yard(1.0), Options { level: true, ..Options::default() });
    assert_eq!(map.doors(), ["Door.001"]);
    let (shut, ends) =
        (&Doors::all_shut(1), [5.0, 15.0].map(|x| common::place(&map, [x, 0.0, 3.0]).unwrap()));
    assert_eq!((map.path(Doors::OPEN, ends).is_some(), map.path(shut, ends)), (true, None));
    let is_stopped =
        |doors, y, z| map.first_wall(doors, Vec3::new(5.0, y, z), Vec3::new(15.0, y, z)).is_some();
    assert_eq!([0.5, 1.5].map(|y| is_stopped(Doors::OPEN, y, 3.0)), [true, false]);
    assert_eq!([Doors::OPEN, shut].map(|doors| is_stopped(doors, 1.5, 8.0)), [false, true]);
}

#[test]
fn a_broken_file_is_refused_with_its_line() {
    for (from, to, expected) in [
        ("v 4 0 0", "v 4 0,5 0", "map.obj, line 3: expected a vertex such as `v 1.5 0 -2`"),
        ("f 2 3 6 5", "f 2 3 six", "map.obj, line 10: expected a face such as"),
        ("f 2 3 6 5", "f 2 3 60", "map.obj, line 10: this face names a vertex that is not there"),
        ("f 2 3 6 5", "f 2 3 -60", "map.obj, line 10: this face names a vertex that is not there"),
        (
            "v 2 0 4",
            "v 2 nan 4",
            "map.obj, line 11: this face has a vertex that is not a number from",
        ),
        ("f ", "# ", "map.obj: the file has no faces"),
    ] {
        let found = problem("map.obj", &CLEAN.replace(from, to), Options::default());
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn a_map_that_is_too_large_is_refused_before_it_is_built() {
    let many = format!("v 0 0 0\n{}", "f 1 1 1\n".repeat(500_001));
    assert_eq!(
        problem("map.obj", &many, Options::default()),
        "map.obj: the map has 500001 triangles, and the limit is 500000"
    );
    let wide = "v 0 0 0\nv 0 0 9000\nv 9000 0 0\nf 1 2 3\n";
    assert!(
        problem("map.obj", wide, Options { level: true, ..Options::default() })
            .contains("too large to bake")
    );
    let file = tempfile::Builder::new().suffix(".obj").tempfile().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    let refusal = tickshard_maps::load(&file, &Options::default()).err().unwrap();
    assert_eq!(refusal.message, "the file is over the limit of 32 MiB");
}

#[test]
fn any_heap_of_faces_can_be_searched_and_walked() {
    let (mut random, mut paths) = (fastrand::Rng::with_seed(1), 0);
    for case in 0..300 {
        let mut coordinate = |most| {
            f64::from(random.u32(..most)) + f64::from(random.u32(..3)) * 4e-4 * f64::from(case % 3)
        };
        let mut text = String::from_iter(
            (0..12).map(|_| format!("v {} {} {}\n", coordinate(5), coordinate(2), coordinate(5))),
        );
        for _ in 0..random.usize(1..40) {
            let corners =
                Vec::from_iter((0..random.usize(3..6)).map(|_| random.u32(1..=12).to_string()));
            writeln!(text, "f {}", corners.join(" ")).unwrap();
        }
        let options = Options { radius: Some(f64::from(case % 2) * 0.2), ..Options::default() };
        let Ok(map) = tickshard_maps::parse("map.obj".as_ref(), &text, &options) else { continue };
        for _ in 0..10 {
            let ends = [(); 2].map(|()| map.random_place(&mut |bound| random.u32(..bound)));
            let path = map
                .path(Doors::OPEN, ends)
                .unwrap_or_else(|| panic!("case {case}: one island has {ends:?}"));
            map.mesh().slide(ends[0], ends[1].spot, Doors::OPEN);
            paths += usize::from(map.mesh().drape(path).len() > 2);
        }
    }
    assert!(paths > 300, "{paths}");
}
