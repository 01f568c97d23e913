//! The search and the walks, on random maps and against slow answers that are plainly right.

use glam::Vec3;

use super::*;

fn at(map: &Map, x: f64, z: f64) -> Place {
    map.mesh().nearest(Spot::at([x, z]), 0)
}

/// Squares of floor, wall and door. Their corners line up, which is the hardest case for a search.
fn random_map(random: &mut fastrand::Rng) -> (Map, Doors) {
    let walls = random.u32(5..45);
    let mut square = || match random.u32(..100) {
        roll if roll < walls => '#',
        95.. => random.char('a'..='c'),
        _ => '.',
    };
    let rows = [(); 9].map(|()| String::from_iter(std::iter::repeat_with(&mut square).take(9)));
    let (map, mut doors) = (Map::sketch(&rows.each_ref().map(String::as_str)), Doors::default());
    ["a", "b"]
        .into_iter()
        .filter_map(|name| map.door(name))
        .for_each(|door| _ = doors.set(door, true));
    (map, doors)
}

/// Half of these are on edges or at vertices.
fn random_place(map: &Map, random: &mut fastrand::Rng) -> Place {
    let grain = if random.bool() { 2 } else { 1000 };
    let [x, z] = [(); 2].map(|()| f64::from(random.u32(..=9 * grain)) / f64::from(grain));
    at(map, x, z)
}

/// Dijkstra's algorithm over every vertex outside the shut doors, and every straight walk between two.
fn slow_length(map: &Map, doors: &Doors, [from, to]: [Place; 2]) -> Option<f64> {
    let mesh = map.mesh();
    let is_open = |edge: &Edge| doors.allow(None, mesh.door(edge.triangle()));
    let corners = mesh
        .edges()
        .filter(is_open)
        .map(|edge| Place { triangle: edge.triangle(), spot: mesh.start(edge) });
    let mut open = Vec::from_iter(corners.chain([to]).map(|place| (f64::INFINITY, place)));
    open.sort_by_cached_key(|&(_, place)| (place != to, place.spot, mesh.touching(place, doors)));
    open.dedup_by_key(|&mut (_, place)| (place == to, place.spot, mesh.touching(place, doors)));
    let mut nearest = (0.0, from);
    while nearest.1 != to {
        for (cost, place) in &mut open {
            let through = nearest.0 + nearest.1.spot.distance(place.spot);
            if through < *cost && mesh.is_straight(nearest.1, *place, doors) {
                *cost = through;
            }
        }
        open.sort_by(|a, b| b.0.total_cmp(&a.0));
        nearest = open.pop().filter(|next| next.0.is_finite())?;
    }
    Some(nearest.0)
}

#[test]
fn a_search_finds_the_shortest_path_or_that_there_is_none() {
    let (mut random, mut found) = (fastrand::Rng::with_seed(1), 0);
    for case in 0..600 {
        let (map, doors) = random_map(&mut random);
        let ends = [(); 2].map(|()| random_place(&map, &mut random));
        if ends.iter().any(|end| !doors.allow(None, map.mesh().door(end.triangle))) {
            continue;
        }
        let (path, expected) = (map.path(&doors, ends), slow_length(&map, &doors, ends));
        let excess = path.as_deref().map_or(-1.0, length) - expected.unwrap_or(-1.0);
        assert!(excess.abs() < 0.01, "case {case}: {path:?} against {expected:?}");
        for leg in path.iter().flat_map(|path| path.windows(2)) {
            assert!(map.mesh().is_straight(leg[0], leg[1], &doors), "case {case}: {leg:?}");
        }
        found += u32::from(path.is_some());
    }
    assert!((200..550).contains(&found), "{found}");
}

#[test]
fn a_search_in_portions_finds_the_same_path() {
    let mut random = fastrand::Rng::with_seed(2);
    let portions = (0..50).map(|_| {
        let (map, doors) = random_map(&mut random);
        let ends = [(); 2].map(|()| random_place(&map, &mut random));
        let mut search = Search::new(&map, &doors, ends, f64::INFINITY);
        let mut polls = (1..).map(|portions| (portions, search.run(&map, &doors, &mut 5)));
        let (portions, path) = polls.find(|(_, poll)| poll.is_ready()).unwrap();
        assert_eq!(path, Poll::Ready(map.path(&doors, ends)));
        portions
    });
    assert!(portions.max() > Some(20));
}

#[test]
fn no_path_passes_where_two_walls_touch() {
    let map = Map::sketch(&[".#", "#."]);
    let ends = [at(&map, 0.5, 0.5), at(&map, 1.5, 1.5)];
    assert_eq!(map.path(Doors::OPEN, ends), None);
    assert_eq!(map.mesh().slide(ends[0], ends[1].spot, Doors::OPEN).spot, Spot::at([1.0, 1.0]));
}

#[test]
fn a_slide_never_gets_further_than_a_walk_and_settles_on_the_mesh() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let (map, doors) = random_map(&mut random);
        let (mesh, from) = (map.mesh(), random_place(&map, &mut random));
        let to = random_place(&map, &mut random).spot;
        let end = mesh.settle(mesh.slide(from, to, &doors), &doors);
        assert_eq!((mesh.clamp(end.triangle, end.spot), end.spot.point(0).into()), (end, end.spot));
        let path = map.path(&doors, [from, end]).expect("it has just gone that way");
        assert!(length(&path) <= from.spot.distance(to) + 0.02 * UNIT);
    }
}

#[test]
fn a_move_slides_along_a_wall_and_ends_in_a_corner() {
    let map = Map::sketch(&["....", "...."]);
    let slide =
        |to| map.mesh().point(map.mesh().slide(at(&map, 0.5, 1.0), Spot::at(to), Doors::OPEN));
    assert_eq!(slide([3.5, -2.0]), Point { x: 350, y: 0, z: 0 });
    assert_eq!(slide([9.0, -2.0]), Point { x: 400, y: 0, z: 0 });
}

/// A ramp of twelve steps that winds one and a half times round the origin, rising 1 with each.
fn spiral() -> Map {
    let rim = [[4, 0], [4, 4], [0, 4], [-4, 4], [-4, 0], [-4, -4], [0, -4], [4, -4]];
    let rim = |step: i32| Spot::at(rim[step as usize % 8].map(f64::from));
    let floors = (0..12).map(|step| Face {
        corners: [Spot::default(), rim(step), rim(step + 1)],
        heights: [100 * step + 50, 100 * step, 100 * step + 100],
        door: None,
    });
    Map::new(Blueprint { floors: floors.collect(), step: 100, ..Blueprint::default() }).unwrap()
}

#[test]
fn a_path_winds_up_to_the_floor_above_and_a_shot_does_not() {
    let (map, spot) = (spiral(), Spot::at([3.0, 1.0]));
    let ends = [0, 800].map(|y| map.mesh().nearest(spot, y));
    assert_eq!(ends.map(|end| map.mesh().height(end)), [37, 837]);
    assert!(!map.mesh().is_straight(ends[0], ends[1], Doors::OPEN));
    let path = map.path(Doors::OPEN, ends).unwrap();
    assert_eq!(length(&path), 2.0 * Spot::default().distance(spot));
    let up =
        |height| map.first_wall(Doors::OPEN, Vec3::new(3.0, 1.0, 1.0), Vec3::new(3.0, height, 1.0));
    assert_eq!((up(7.0), up(9.0).is_some()), (None, true));
}

#[test]
fn a_draped_path_follows_the_floor() {
    let map = spiral();
    let ends = [([4.0, 0.5], 0), ([-4.0, 3.5], 300)]
        .map(|(spot, y)| map.mesh().nearest(Spot::at(spot), y));
    let path = map.mesh().drape(map.path(Doors::OPEN, ends).unwrap());
    assert!(path.len() > 2);
    for leg in path.windows(2).filter(|leg| leg[0].spot.distance(leg[1].spot) > 10.0) {
        let heights =
            [leg[0], map.mesh().along(leg[0], leg[1], 0.5), leg[1]].map(|at| map.mesh().height(at));
        assert!((heights[0].midpoint(heights[2]) - heights[1]).abs() <= 11, "{heights:?}");
    }
}

#[test]
fn a_random_place_is_on_the_largest_island_and_a_near_one_is_not_behind_a_wall() {
    let (map, mut random) = (Map::sketch(&["....#.", "....#."]), fastrand::Rng::with_seed(4));
    let below = &mut |bound| random.u32(..bound);
    let anywhere = Vec::from_iter((0..200).map(|_| map.random_place(below).spot.units()[0]));
    assert!(anywhere.iter().all(|&x| x <= 4.0));
    assert!((70..130).contains(&anywhere.iter().filter(|&&x| x < 2.0).count()));
    let near = (at(&map, 5.5, 1.0), 4.0 * UNIT);
    let spots =
        Vec::from_iter((0..50).map(|_| map.random_place_near(Doors::OPEN, near, below).spot));
    assert!(spots.iter().all(|spot| spot.units()[0] >= 5.0));
    assert!(std::collections::BTreeSet::from_iter(spots).len() > 40);
}

#[test]
fn a_packed_map_comes_back_the_same_and_damage_to_it_causes_no_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..200 {
        let (map, doors) = random_map(&mut random);
        let mut bytes = map.pack();
        let again = Map::unpack(&bytes).unwrap();
        assert!(again.mesh().faces().eq(map.mesh().faces()) && again.doors() == map.doors());
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] ^= 1 << random.u8(..7);
        }
        if let Some(damaged) = Map::unpack(&bytes) {
            let ends = [(); 2].map(|()| random_place(&damaged, &mut random));
            damaged.path(&doors, ends);
            damaged.mesh().slide(ends[0], ends[1].spot, &doors);
            damaged.walls();
        }
    }
}

#[test]
fn the_walls_are_closed_rings_with_no_needless_point_and_a_door_has_its_thresholds() {
    let walls = Map::sketch(&["..a.."]).walls();
    let shapes = Vec::from_iter(walls.outlines.iter().map(|line| (line.points.len(), line.door)));
    assert_eq!(
        (shapes, walls.doors),
        (vec![(5, None), (2, Some(0)), (2, Some(0))], vec!["a".into()])
    );
}
