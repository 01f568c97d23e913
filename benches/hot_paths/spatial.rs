//! The grid against the quadtree, in time and memory.
//!
//! The grid's cells are 25 units wide, as for an arena whose views reach 50.

use std::hint::black_box;

use criterion::Criterion;
use tickshard::sim::{Index, Rect};
use tickshard_proto::moves::Point;

const UNIT: i32 = 100;
const SEARCHES: usize = 100;

/// Spread evenly over 10,000 units each way, or in ten crowds that are each 100 wide.
fn world(count: usize, clustered: bool) -> Vec<Point> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut within = |units: i32| Point {
        x: random.i32(..).rem_euclid(units * UNIT),
        y: 0,
        z: random.i32(..).rem_euclid(units * UNIT),
    };
    let crowds = [(); 10].map(|()| within(10_000));
    (0..count)
        .map(|item| if clustered { crowds[item % 10].plus(within(100)) } else { within(10_000) })
        .collect()
}

fn compare(criterion: &mut Criterion, name: &str, mut index: Index, mut points: Vec<Point>) {
    let fill = || (0..).zip(&points).for_each(|(item, &point)| index.insert(item, point));
    println!("{name}: {} KiB", allocation_counter::measure(fill).bytes_current / 1024);

    for radius in [5, 50, 500] {
        let (reach, mut found) = (i64::from(radius * UNIT).pow(2), 0);
        criterion.bench_function(
            &format!("{name}/{SEARCHES} searches of radius {radius}"),
            |bencher| {
                bencher.iter(|| {
                    for &centre in &points[..SEARCHES] {
                        index.for_each(Rect::around(centre, radius * UNIT), |item| {
                            found += usize::from(
                                points[item as usize].distance_squared(centre) <= reach,
                            );
                        });
                    }
                    black_box(found)
                });
            },
        );
    }

    let mut tick = 0;
    criterion.bench_function(&format!("{name}/all take a step"), |bencher| {
        bencher.iter(|| {
            // At 8 units a second, there and back again.
            tick += 1;
            let step = if tick / 100 % 2 == 0 { 27 } else { -27 };
            for (item, point) in (0..).zip(&mut points) {
                let to = point.plus(if item % 2 == 0 {
                    Point { x: step, y: 0, z: 0 }
                } else {
                    Point { x: 0, y: 0, z: step }
                });
                index.relocate(item, std::mem::replace(point, to), to);
            }
        });
    });
}

pub fn all(criterion: &mut Criterion) {
    for (shape, clustered) in [("sparse", false), ("clustered", true)] {
        for count in [1000, 10_000] {
            for (kind, index) in
                [("grid", Index::grid(Some(25 * UNIT))), ("quadtree", Index::quadtree())]
            {
                compare(
                    criterion,
                    &format!("spatial/{shape} {count} {kind}"),
                    index,
                    world(count, clustered),
                );
            }
        }
    }
}
