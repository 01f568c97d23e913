//! From a request to its entry: whether it is allowed, and which values and rating it has.

use std::collections::BTreeSet;

use tickshard_proto::profile::Attribute;
use tickshard_proto::wire::Reason;
use tickshard_proto::{EntryId, RoomId};

use super::Settings;
use super::entries::OpenEntry;
use super::listings::Listings;
use crate::config::{QueueSettings, Rating, RoomSettings};
use crate::messages::congested;
use crate::world::command::{
    Access, Attributes, CommandError, Entrant, Entry, EntryRequest, Field, Goal, Values,
};

const VALUE_BYTES: usize = 64;

/// The entry has no id and no time yet.
pub fn read(
    request: &EntryRequest,
    settings: &Settings,
    listings: &Listings,
) -> Result<Entry, CommandError> {
    let (EntryRequest { goal, players, .. }, is_clients) = (request, request.request.is_some());
    let (mut rating, no_names) = (None, BTreeSet::new());
    let (names, side_size) = match goal {
        Goal::Queue(name) => {
            let queue = settings.queue(name)?;
            rating = mean_rating(queue, players)?;
            (&queue.equal, queue.side_size)
        }
        Goal::DropIn(name) | Goal::CreatePublic(name) | Goal::CreatePrivate(name) => {
            let room = settings.room_type(name)?;
            let (is_allowed, key) = match goal {
                Goal::DropIn(_) => (room.drop_in, "drop_in"),
                Goal::CreatePublic(_) => (room.listed, "listed"),
                _ => (room.private, "private"),
            };
            check_allowed(is_clients, is_allowed, key)?;
            (&room.equal, side_size(room))
        }
        Goal::Room(_) | Goal::Code(_) => {
            let listing = &listings[find_room(goal, listings)?];
            let room = settings.room_type(&listing.room_type)?;
            let is_private = listing.code().is_some();
            let is_allowed = if is_private { room.private } else { room.listed };
            check_allowed(is_clients, is_allowed, if is_private { "private" } else { "listed" })?;
            // What is signed binds a player here too, so nobody joins another game version's room.
            for (name, value) in &listing.values {
                if signed_value(name, players)?.is_some_and(|signed| signed != *value) {
                    let detail = format!("the room's `{name}` is not that of the players");
                    return Err(CommandError::refused(Reason::Condition, Field::Players, detail));
                }
            }
            (&no_names, listing.seats.div_ceil(listing.sides))
        }
    };
    if players.len() > side_size as usize {
        let detail =
            format!("the team has {} players, and a side takes {side_size}", players.len());
        return Err(CommandError::refused(Reason::Full, Field::Players, detail));
    }
    Ok(Entry {
        id: EntryId::default(),
        goal: goal.clone(),
        values: values(names, request)?,
        players: players.iter().map(|(entrant, _)| entrant.clone()).collect(),
        rating,
        request: request.request,
        created_at: 0,
    })
}

/// A request for a player who is in an entry is granted only if it asks for that very entry.
pub fn check_repeat(
    open: &OpenEntry,
    request: &EntryRequest,
    settings: &Settings,
    listings: &Listings,
) -> Result<(), CommandError> {
    let (asked, known) = (read(request, settings, listings)?, &open.entry);
    let has_player = |player| known.identities().any(|own| own == player);
    if open.cancellation.is_some() {
        return Err(congested().into());
    } else if (&asked.goal, &asked.values) == (&known.goal, &known.values)
        && asked.players.len() == known.players.len()
        && asked.identities().all(has_player)
    {
        return Ok(());
    }
    let player = asked.identities().find(|&player| has_player(player)).expect("one is in both");
    let detail = format!("player {} is in entry {} already", player.player, known.id);
    Err(CommandError::refused(Reason::Busy, Field::Players, detail))
}

/// The room that a goal names by its id or its code.
pub fn find_room(goal: &Goal, listings: &Listings) -> Result<RoomId, CommandError> {
    let missing = |field, detail| CommandError::refused(Reason::NotFound, field, detail);
    match *goal {
        Goal::Code(code) => {
            listings.with_code(code)?.ok_or(missing(Field::Code, "no room has this code"))
        }
        Goal::Room(id) if listings.get(id).is_some_and(|room| room.access == Access::Public) => {
            Ok(id)
        }
        _ => Err(missing(Field::Room, "no such room is listed")),
    }
}

pub fn check_allowed(is_clients: bool, is_allowed: bool, key: &str) -> Result<(), CommandError> {
    if is_clients && !is_allowed {
        let detail = format!("the room type does not have `{key} = true`");
        return Err(CommandError::refused(Reason::NotAllowed, Field::Type, detail));
    }
    Ok(())
}

fn side_size(room: &RoomSettings) -> u32 {
    (room.most_seats() as u32).div_ceil(room.sides)
}

/// A signed value counts before one that was given. One that is neither is equal only to its like.
fn values(names: &BTreeSet<String>, request: &EntryRequest) -> Result<Values, CommandError> {
    let invalid = |name: &str, problem| {
        let name = String::from_iter(name.chars().take(VALUE_BYTES));
        CommandError::Invalid(format!("values.{name}"), format!("the value `{name}` {problem}"))
    };
    if let Some(name) = request.values.keys().find(|&name| !names.contains(name)) {
        let known = Vec::from_iter(names.iter().cloned());
        return Err(invalid(name, format!("is not in `equal`, which is {known:?}")));
    }
    let mut values = Values::new();
    for name in names {
        let given = request.values.get(name).cloned();
        match signed_value(name, &request.players)?.or(given) {
            Some(value) if value.len() > VALUE_BYTES => {
                return Err(invalid(name, format!("has over {VALUE_BYTES} bytes")));
            }
            value => values.extend(value.map(|value| (name.clone(), value))),
        }
    }
    Ok(values)
}

fn signed_value(
    name: &str,
    players: &[(Entrant, Attributes)],
) -> Result<Option<String>, CommandError> {
    let signed = players.iter().filter_map(|(_, attributes)| attributes.get(name));
    let mut texts = BTreeSet::from_iter(signed.map(|attribute| match attribute {
        Attribute::Text(text) => text.clone(),
        Attribute::Number(number) => number.to_string(),
        other => serde_json::json!(other).to_string(),
    }));
    if texts.len() > 1 {
        let detail = format!("the players of the team differ in `{name}`");
        return Err(CommandError::refused(Reason::Condition, Field::Players, detail));
    }
    Ok(texts.pop_first())
}

fn mean_rating(
    queue: &QueueSettings,
    players: &[(Entrant, Attributes)],
) -> Result<Option<Rating>, CommandError> {
    let Some(name) = &queue.rating else { return Ok(None) };
    let mut sum = 0;
    for (index, (entrant, attributes)) in players.iter().enumerate() {
        let rating = match attributes.get(name) {
            None => queue.default_rating,
            Some(Attribute::Integer(number)) => Rating::new(*number as f64),
            Some(Attribute::Number(number)) => Rating::new(*number),
            Some(_) => None,
        };
        let lacking = || {
            let player = entrant.identity.player;
            let (limit, field) = (Rating::LIMIT, format!("players[{index}].attrs.{name}"));
            let detail =
                format!("player {player} needs a signed `{name}`, a number within ±{limit}");
            CommandError::Invalid(field, detail)
        };
        sum += rating.ok_or_else(lacking)?.0;
    }
    Ok(Some(Rating(sum / players.len() as i64)))
}
