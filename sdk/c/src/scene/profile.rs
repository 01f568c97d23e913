//! A profile, in both directions.

use tickshard_client::scene as client;
use tickshard_proto::limits::PROFILE_BYTES;

use crate::borrowed::{array, unused};
use crate::call::{Result, invalid};
use crate::lent::Loan;
use crate::values::{Bool, Text};

/// Which field of a profile's attribute has its value.
#[repr(u32)]
pub enum AttributeKind {
    /// `integer`.
    Integer = 1,
    /// `number`.
    Number = 2,
    /// `text`.
    Text = 3,
    /// `flag`.
    Flag = 4,
}

/// A game-defined value in a profile. The library gives 0 or an empty text in the fields of other kinds.
#[repr(C)]
pub struct ProfileAttribute {
    /// Its name.
    key: Text,
    /// A `TksAttributeKind`.
    kind: u32,
    /// The value of a flag.
    flag: Bool,
    /// The value of an integer.
    integer: i64,
    /// The value of a number.
    number: f64,
    /// The value of a text.
    text: Text,
    reserved: u64,
}

/// What others need to draw a player. It encodes to at most 1 KiB.
#[repr(C)]
pub struct Profile {
    /// The display name.
    name: Text,
    /// Level, title, model and the like. The library gives them in the order of their keys.
    attributes: *const ProfileAttribute,
    attributes_count: usize,
    /// The player's stream is lost, and it may yet resume. The server sets this.
    dropped: Bool,
    /// The player has a seat in a room. The server sets this.
    in_battle: Bool,
    reserved: u64,
}

impl Profile {
    pub(super) fn lend(loan: &Loan, profile: &client::Profile) -> Self {
        let each = profile.attributes.iter();
        let (attributes, attributes_count) =
            loan.array(each.filter_map(|(key, value)| ProfileAttribute::lend(loan, key, value)));
        Self {
            name: loan.text(&profile.name),
            attributes,
            attributes_count,
            dropped: profile.dropped.into(),
            in_battle: profile.in_battle.into(),
            reserved: 0,
        }
    }

    pub(super) fn read(&self) -> Result<client::Profile> {
        unused("profile", self.reserved)?;
        let what = "the number of a profile's attributes";
        // SAFETY: a profile that is read came from C, and the header asks that its count be true.
        let given = unsafe { array(what, self.attributes, self.attributes_count, PROFILE_BYTES) }?;
        let name = self.name.read_optional("profile.name")?.unwrap_or_default();
        given.iter().try_fold(client::Profile::named(name), |profile, attribute| {
            Ok(profile.with(attribute.key.read("attribute.key")?, attribute.read()?))
        })
    }
}

impl ProfileAttribute {
    fn lend(loan: &Loan, key: &str, value: &client::Attribute) -> Option<Self> {
        let of = |kind: AttributeKind| Self {
            key: loan.text(key),
            kind: kind as u32,
            flag: 0,
            integer: 0,
            number: 0.0,
            text: Text(c"".as_ptr()),
            reserved: 0,
        };
        Some(match *value {
            client::Attribute::Integer(integer) => Self { integer, ..of(AttributeKind::Integer) },
            client::Attribute::Number(number) => Self { number, ..of(AttributeKind::Number) },
            client::Attribute::Text(ref text) => {
                Self { text: loan.text(text), ..of(AttributeKind::Text) }
            }
            client::Attribute::Flag(flag) => Self { flag: flag.into(), ..of(AttributeKind::Flag) },
            _ => return None,
        })
    }

    fn read(&self) -> Result<client::Attribute> {
        unused("attribute", self.reserved)?;
        let is = |kind: AttributeKind| self.kind == kind as u32;
        Ok(if is(AttributeKind::Integer) {
            client::Attribute::Integer(self.integer)
        } else if is(AttributeKind::Number) {
            client::Attribute::Number(self.number)
        } else if is(AttributeKind::Text) {
            client::Attribute::Text(self.text.read("attribute.text")?.into())
        } else if is(AttributeKind::Flag) {
            client::Attribute::Flag(self.flag != 0)
        } else {
            return Err(invalid(format!("`attribute.kind` is {}: no TksAttributeKind", self.kind)));
        })
    }
}
