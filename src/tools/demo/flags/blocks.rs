//! The field of the rules' first version, which laid out its own walls. No room is played on it, but
//! the replays of those that were have to run exactly as they did.

use glam::Vec2;
use tickshard::rules::arena::Arena;

use super::field::Field;
use super::game::{RADIUS, upright};

#[derive(Clone, Copy)]
struct Wall {
    centre: Vec2,
    half: Vec2,
}

impl Wall {
    /// How far along a segment, as a share of it, this wall begins if it is thicker by `margin`.
    fn crossing(self, from: Vec2, to: Vec2, margin: f32) -> Option<f32> {
        let (low, high) = (self.centre - self.half - margin, self.centre + self.half + margin);
        if from.max(to).cmplt(low).any() || from.min(to).cmpgt(high).any() {
            return None;
        }
        let (a, b) = ((low - from) / (to - from), (high - from) / (to - from));
        let (enter, exit) = (a.min(b).max_element().max(0.0), a.max(b).min_element().min(1.0));
        (enter <= exit).then_some(enter)
    }
}

pub struct Blocks {
    half: Vec2,
    walls: Vec<Wall>,
}

impl Blocks {
    /// Gives an arena the bounds and the walls for sides of this size.
    pub fn lay_out(arena: &mut Arena, side_size: usize) -> Field {
        let half = Vec2::new(25.0 + side_size as f32, 14.0 + 0.6 * side_size as f32).round();
        let (columns, rows) = ((half.x / 12.0) as i32 - 1, ((half.y - 5.0) / 12.0) as i32);
        let blocks = (0..=columns).flat_map(|column| (-rows..=rows).map(move |row| (column, row)));
        let walls = Vec::from_iter(blocks.flat_map(|(column, row)| {
            let half =
                if (column + row) % 2 == 0 { Vec2::new(1.0, 2.5) } else { Vec2::new(2.5, 1.0) };
            [-1.0, 1.0].map(|side| Wall {
                centre: Vec2::new(side * (6 + 12 * column) as f32, (12 * row) as f32),
                half,
            })
        }));
        arena.set_bounds([-half.x, -1.0, -half.y], [half.x, 1.0, half.y]);
        for wall in &walls {
            let (low, high) = (wall.centre - wall.half, wall.centre + wall.half);
            arena.add_wall([low.x, -1.0, low.y], [high.x, 1.0, high.y]);
        }
        let supplies =
            (0..(half.y / 6.0) as i32).map(|row| [0.0, 0.0, 12.0 * row as f32 + 6.0 - half.y]);
        let bases = [2.0 - half.x, half.x - 2.0].map(|x| [x, 0.0, 0.0]);
        Field {
            low: -half,
            high: half,
            bases,
            supplies: supplies.collect(),
            blocks: Some(Self { half, walls }),
        }
    }

    /// A free spot in the half of the field that has this base.
    pub fn spawn(&self, arena: &mut Arena, base: Vec2) -> [f32; 3] {
        let mut share = || arena.random(1000) as f32 / 1000.0;
        let spots = std::iter::repeat_with(|| {
            Vec2::new(base.x * (1.0 - 0.5 * share()), self.half.y * (2.0 * share() - 1.0)).round()
        });
        upright(spots.take(20).find(|&spot| self.is_free(spot)).unwrap_or(base))
    }

    /// Where a step along `way` takes a fighter, sliding along walls.
    pub fn walk(&self, from: Vec2, way: Vec2) -> Vec2 {
        let rounded = |at: Vec2| {
            Vec2::from(
                at.to_array().map(|units| ((f64::from(units) * 100.0).round() / 100.0) as f32),
            )
        };
        let mut tries =
            [way, way.with_y(0.0), way.with_x(0.0)].into_iter().map(|way| rounded(from + way));
        tries.find(|&to| self.is_free(to)).unwrap_or(from)
    }

    pub fn is_clear(&self, from: Vec2, to: Vec2) -> bool {
        self.first_wall(from, to, 0.0).is_none()
    }

    /// Where to head for: the goal, or if a wall is in the way, the corner that is the shortest way
    /// round it.
    pub fn waypoint(&self, from: Vec2, goal: Vec2) -> Vec2 {
        let margin = RADIUS * 0.9;
        let Some(wall) = self.first_wall(from, goal, margin) else { return goal };
        let corners = [[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]]
            .map(|signs| wall.centre + (wall.half + 2.0 * RADIUS) * Vec2::from(signs));
        let open = corners
            .into_iter()
            .filter(|&at| at.distance(from) > RADIUS && wall.crossing(from, at, margin).is_none());
        let length = |corner: &Vec2| {
            from.distance(*corner)
                + corner.distance(goal)
                + wall.crossing(*corner, goal, margin).map_or(0.0, |_| 4.0)
        };
        open.min_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or(goal)
    }

    fn is_free(&self, at: Vec2) -> bool {
        let clears = |wall: &Wall| (at - wall.centre).abs().cmpge(wall.half + RADIUS).any();
        at.abs().cmple(self.half - RADIUS).all() && self.walls.iter().all(clears)
    }

    fn first_wall(&self, from: Vec2, to: Vec2, margin: f32) -> Option<Wall> {
        let crossings =
            self.walls.iter().filter_map(|&wall| Some((wall.crossing(from, to, margin)?, wall)));
        crossings.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, wall)| wall)
    }
}
