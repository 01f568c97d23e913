//! The game that `tickshard new` writes, and the types that an editor needs for any game.

use std::io;
use std::path::Path;

macro_rules! game {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("game/", $name)))),*] };
}

const GAME: &[(&str, &str)] = game![
    "README.md",
    "index.html",
    "maps/dungeon.tmj",
    "maps/tiles.svg",
    "maps/town.tmj",
    "page/dungeon.ts",
    "page/figures.ts",
    "page/game.ts",
    "page/input.ts",
    "page/main.ts",
    "page/session.ts",
    "page/stage.ts",
    "page/style.css",
    "page/town.ts",
    "rules/dungeon.test.ts",
    "rules/dungeon.ts",
    "rules/town.test.ts",
    "rules/town.ts",
    "shared/movement.ts",
    "shared/protocol.ts",
    "shared/shop.ts",
    "tickshard.toml",
    "tsconfig.json",
];

/// The TypeScript client, as one module for a browser.
pub const CLIENT: &str = include_str!("client/client.js");

pub fn write_game(folder: &Path) -> io::Result<()> {
    let ignored = (".gitignore", "/.tickshard\n/tickshard-data\n");
    GAME.iter().chain([&ignored]).try_for_each(|(name, text)| write(&folder.join(name), text))?;
    write_types(folder)
}

/// Writes the folder `.tickshard`, to which a game's `tsconfig.json` points.
pub fn write_types(game: &Path) -> io::Result<()> {
    let folder = game.join(".tickshard");
    write(&folder.join("client.d.ts"), include_str!("client/client.d.ts"))?;
    tickshard_script::API
        .iter()
        .try_for_each(|(name, text)| write(&folder.join("api").join(name), text))
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::write(path, text)
}
