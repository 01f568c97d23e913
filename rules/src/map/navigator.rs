//! Finds the paths that rules have asked for, and leads walkers along theirs.
//!
//! Searches wait in line and share a budget for each tick. The budget counts steps and not time, so
//! a replay finds each path in the same tick.

use std::collections::BTreeMap;
use std::task::Poll;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickshard_proto::limits::{COORDINATE, PATH_POINTS};
use tickshard_proto::moves::Point;
use tickshard_space::map::{Doors, Place, Search};

use super::Terrain;
pub(crate) use super::journey::Goal;
use super::journey::Journey;
use crate::Position;

/// The steps of one tick, which take under a millisecond. Replays depend on this number.
const STEPS_PER_TICK: u32 = 20_000;
/// What it costs to try whether a goal can be walked to in a straight line.
const STEPS_PER_LOOK: u32 = 30;
/// The most paths that can have been asked for and not found yet.
const MAX_QUESTIONS: usize = 10_000;
/// A walker who chases, or whose path is longer than one course, looks at its goal this often.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// What has happened in a tick.
#[derive(Serialize, Deserialize)]
pub(crate) enum News<W> {
    /// The walker, who is at this point, has a new [course](Navigator::course) or has stopped.
    Course(W, Point),
    /// The journey is over, at this point.
    Ended {
        walker: W,
        place: Place,
        has_arrived: bool,
    },
    Path(u64, Option<Vec<Position>>),
}

#[derive(Serialize, Deserialize)]
enum Request<W> {
    Walker(W),
    /// The ends of a path that the rules have asked for, with their token.
    Question(u64, Option<[Place; 2]>),
}

#[derive(Serialize, Deserialize)]
struct Walker<T> {
    journey: Journey<T>,
    next_look: Duration,
    /// Its number in the line of searches, from when it joins that until its search is over.
    ticket: Option<u64>,
    /// How many places were ahead when its course was last told.
    told_ahead: usize,
}

/// The search whose turn it is. It sees the doors as they were when it began.
#[derive(Serialize, Deserialize)]
struct Current<W> {
    ticket: u64,
    request: Request<W>,
    search: Search,
    goal: Place,
    doors: (Doors, u64),
}

/// `W` names a walker, and `T` something that one can chase.
#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "W: Ord + Deserialize<'de>, T: Deserialize<'de>"))]
pub(crate) struct Navigator<W, T> {
    walkers: BTreeMap<W, Walker<T>>,
    line: BTreeMap<u64, Request<W>>,
    current: Option<Box<Current<W>>>,
    last_ticket: u64,
    questions: usize,
    /// The count of the doors' changes at the last tick.
    door_changes: u64,
    news: Vec<News<W>>,
}

impl<W, T> Default for Navigator<W, T> {
    fn default() -> Self {
        let (walkers, line, current, last_ticket, questions, door_changes, news) =
            Default::default();
        Self { walkers, line, current, last_ticket, questions, door_changes, news }
    }
}

/// Whether a walker can have this speed, in units a second.
pub(crate) fn is_speed(speed: f32) -> bool {
    (0.01..=COORDINATE).contains(&speed)
}

/// A length or a speed that rules have given, within the reach of coordinates and at least `least`.
pub(crate) fn at_least(least: f32, given: f32) -> f32 {
    if given >= least { given.min(COORDINATE) } else { least }
}

impl<W: Copy + Ord, T: Copy> Navigator<W, T> {
    pub fn ask(&mut self, terrain: &Terrain, [from, to]: [Position; 2], token: u64) {
        assert!(self.questions < MAX_QUESTIONS, "{MAX_QUESTIONS} paths can be waited for at most");
        let ends = terrain.goal(from).zip(terrain.goal(to)).map(Into::into);
        (self.questions, self.last_ticket) = (self.questions + 1, self.last_ticket + 1);
        self.line.insert(self.last_ticket, Request::Question(token, ends));
    }

    /// Gives a walker a goal. One who is on its way keeps walking until it has the new path, and any
    /// other begins at `from`.
    pub fn send(
        &mut self,
        terrain: &Terrain,
        now: Duration,
        (id, from): (W, Place),
        goal: Goal<T>,
        speed: f32,
    ) {
        let walker = self.walkers.entry(id).or_insert_with(|| Walker {
            journey: Journey::new(from, goal, speed),
            next_look: now,
            ticket: None,
            told_ahead: 0,
        });
        (walker.journey.goal, walker.next_look) = (goal, now);
        if walker.journey.set_speed(terrain.map().mesh(), now, speed) {
            walker.told_ahead = usize::MAX;
        }
    }

    /// Ends a walker's journey, with no news of that.
    pub fn dismiss(&mut self, id: W) {
        if let Some(ticket) = self.walkers.remove(&id).and_then(|walker| walker.ticket) {
            self.line.remove(&ticket);
            self.current.take_if(|current| current.ticket == ticket);
        }
    }

    pub fn leads(&self, id: W) -> bool {
        self.walkers.contains_key(&id)
    }

    /// The next places of a walker's path, and its speed.
    pub fn course(&self, id: W) -> Option<(&[Place], f32)> {
        let journey = &self.walkers.get(&id)?.journey;
        Some((&journey.ahead()[..journey.ahead().len().min(PATH_POINTS)], journey.speed()))
    }

    /// Where each walker is.
    pub fn places(&mut self, terrain: &Terrain, now: Duration) -> Vec<(W, Place)> {
        let (mesh, walkers) = (terrain.map().mesh(), self.walkers.iter_mut());
        walkers.map(|(&id, walker)| (id, walker.journey.advance(mesh, now))).collect()
    }

    /// `locate` says where a target is, unless it is gone.
    pub fn tick(
        &mut self,
        terrain: &Terrain,
        now: Duration,
        locate: &dyn Fn(T) -> Option<Place>,
    ) -> Vec<News<W>> {
        let mut tick = Tick { terrain, now, locate, steps: STEPS_PER_TICK };
        let doors_changed =
            std::mem::replace(&mut self.door_changes, terrain.changes()) != terrain.changes();
        let is_barred = |walker: &Walker<T>| doors_changed && walker.journey.is_barred(terrain);
        let due =
            self.walkers.iter().filter(|(_, walker)| walker.next_look <= now || is_barred(walker));
        for (id, is_barred) in Vec::from_iter(due.map(|(&id, walker)| (id, is_barred(walker)))) {
            if is_barred {
                self.halt(&tick, id);
            }
            self.look(&mut tick, id);
        }
        while tick.steps > 0 && self.search(&mut tick).is_ready() {}
        std::mem::take(&mut self.news)
    }

    /// Has a walker look at its goal: it may have arrived, or need another path.
    fn look(&mut self, tick: &mut Tick<'_, T>, id: W) {
        let (terrain, mesh) = (tick.terrain, tick.terrain.map().mesh());
        let walker = self.walkers.get_mut(&id).expect("only a walker looks");
        let here = walker.journey.advance(mesh, tick.now);
        let Some(goal) = tick.goal(&walker.journey) else { return self.end(id, here, false) };
        let (gap, is_straight) =
            (walker.journey.gap(here, goal), || mesh.is_straight(here, goal, terrain.doors()));
        if gap <= 0.0 && is_straight() {
            return self.end(id, here, true);
        }
        // Walkers that were sent together drift apart in time, which spreads their work.
        let usual =
            LOOK_EVERY - Duration::from_millis((here.spot.x ^ here.spot.z).unsigned_abs() % 101);
        let is_settled =
            matches!(walker.journey.goal, Goal::Place(_)) && walker.told_ahead <= PATH_POINTS;
        let soonest = walker.journey.time_to_close(gap);
        walker.next_look = tick.now + if is_settled { soonest } else { soonest.min(usual) };

        if walker.ticket.is_none() && walker.journey.needs_path(here, goal) {
            // Half of the steps are kept for those who wait in line.
            if tick.steps > STEPS_PER_TICK / 2 {
                tick.steps -= STEPS_PER_LOOK;
                if is_straight() {
                    return self.set_out(tick, id, vec![here, goal]);
                }
            }
            self.last_ticket += 1;
            walker.ticket = Some(self.last_ticket);
            self.line.insert(self.last_ticket, Request::Walker(id));
        }
        // A course has only so many places. The next is told before the walker gets to its end.
        let ahead = walker.journey.ahead().len();
        if walker.told_ahead > PATH_POINTS && walker.told_ahead - ahead >= PATH_POINTS / 2 {
            walker.told_ahead = ahead;
            self.news.push(News::Course(id, terrain.point(here)));
        }
    }

    /// Goes on with the current search, or else begins the next. Returns whether another can follow.
    fn search(&mut self, tick: &mut Tick<'_, T>) -> Poll<()> {
        let (terrain, map) = (tick.terrain, tick.terrain.map());
        let mut current = match self.current.take() {
            Some(current) => current,
            // A walker has to stand while its search waits for the next tick, so none begins late.
            None if tick.steps < STEPS_PER_TICK / 4 => return Poll::Pending,
            None => {
                let Some((ticket, request)) = self.line.pop_first() else { return Poll::Pending };
                let Some(ends) = self.ends(tick, &request) else {
                    tick.steps -= STEPS_PER_LOOK;
                    self.fail(tick, request);
                    return Poll::Ready(());
                };
                let (doors, search) =
                    (terrain.doors(), Search::new(map, terrain.doors(), ends, f64::INFINITY));
                Box::new(Current {
                    ticket,
                    request,
                    search,
                    goal: ends[1],
                    doors: (doors.clone(), terrain.changes()),
                })
            }
        };
        let Poll::Ready(path) = current.search.run(map, &current.doors.0, &mut tick.steps) else {
            if let Request::Walker(id) = current.request {
                self.halt(tick, id);
            }
            self.current = Some(current);
            return Poll::Pending;
        };
        self.finish(tick, *current, path);
        Poll::Ready(())
    }

    fn ends(&mut self, tick: &Tick<'_, T>, request: &Request<W>) -> Option<[Place; 2]> {
        match *request {
            Request::Question(_, ends) => ends,
            Request::Walker(id) => {
                let journey = &mut self.walkers.get_mut(&id)?.journey;
                Some([journey.advance(tick.terrain.map().mesh(), tick.now), tick.goal(journey)?])
            }
        }
    }

    fn finish(&mut self, tick: &Tick<'_, T>, current: Current<W>, path: Option<Vec<Place>>) {
        let (terrain, Current { request, goal, doors: (_, door_changes), .. }) =
            (tick.terrain, current);
        match (request, path) {
            (Request::Question(token, _), Some(path)) => {
                let places = terrain.map().mesh().drape(path).into_iter().skip(1);
                self.answer(token, Some(places.map(|place| terrain.point(place).into()).collect()));
            }
            (Request::Walker(id), path) => {
                let walker = self.walkers.get_mut(&id).expect("a search ends with its walker");
                (walker.ticket, walker.next_look) = (None, tick.now);
                // If a door or the goal has changed meanwhile, the walker asks again at its next look.
                let has_same_doors = door_changes == terrain.changes();
                let is_open = |path: &Vec<Place>| {
                    has_same_doors
                        || terrain
                            .map()
                            .mesh()
                            .doors_entered(path)
                            .iter()
                            .all(|&door| !terrain.doors().is_shut(door))
                };
                let has_same_goal = tick
                    .goal(&walker.journey)
                    .is_none_or(|now| terrain.map().connects(now, goal, terrain.doors()));
                match path {
                    Some(path) if is_open(&path) => self.set_out(tick, id, path),
                    None if has_same_doors && has_same_goal => self.fail(tick, Request::Walker(id)),
                    _ => {}
                }
            }
            (request, None) => self.fail(tick, request),
        }
    }

    fn fail(&mut self, tick: &Tick<'_, T>, request: Request<W>) {
        match request {
            Request::Question(token, _) => self.answer(token, None),
            Request::Walker(id) => {
                let walker = self.walkers.get_mut(&id).expect("a search ends with its walker");
                let here = walker.journey.advance(tick.terrain.map().mesh(), tick.now);
                self.end(id, here, false);
            }
        }
    }

    fn answer(&mut self, token: u64, path: Option<Vec<Position>>) {
        self.questions -= 1;
        self.news.push(News::Path(token, path));
    }

    fn set_out(&mut self, tick: &Tick<'_, T>, id: W, path: Vec<Place>) {
        let (map, walker) =
            (tick.terrain.map(), self.walkers.get_mut(&id).expect("only a walker sets out"));
        self.news.push(News::Course(id, tick.terrain.point(path[0])));
        walker.journey.follow(map.mesh(), tick.now, path, !map.doors().is_empty());
        walker.told_ahead = walker.journey.ahead().len();
        walker.next_look = walker.next_look.min(tick.now + LOOK_EVERY);
    }

    fn halt(&mut self, tick: &Tick<'_, T>, id: W) {
        let walker = self.walkers.get_mut(&id).expect("only a walker halts");
        let here = walker.journey.advance(tick.terrain.map().mesh(), tick.now);
        if walker.journey.halt(here) {
            walker.told_ahead = 0;
            self.news.push(News::Course(id, tick.terrain.point(here)));
        }
    }

    fn end(&mut self, walker: W, place: Place, has_arrived: bool) {
        self.dismiss(walker);
        self.news.push(News::Ended { walker, place, has_arrived });
    }
}

/// What all the work of one tick shares.
struct Tick<'a, T> {
    terrain: &'a Terrain,
    now: Duration,
    locate: &'a dyn Fn(T) -> Option<Place>,
    /// What is left of the budget.
    steps: u32,
}

impl<T: Copy> Tick<'_, T> {
    fn goal(&self, journey: &Journey<T>) -> Option<Place> {
        match journey.goal {
            Goal::Place(place) => place,
            Goal::Target(target, _) => (self.locate)(target),
        }
    }
}
