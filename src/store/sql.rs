//! What SQLite and PostgreSQL have in common, so that each query is written once for both: a
//! connection, the values that go in and come out, and their conversions.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::store_error::{Result, StoreError, StoreErrorKind};

/// A long list of rows is split into statements of these sizes. There are only a few sizes, because
/// each is a statement of its own that the connection prepares and keeps.
const CHUNKS: [usize; 4] = [64, 16, 4, 1];

/// A batch prunes at most this many rows of a table. That is more than a batch can add.
pub const PRUNE_LIMIT: usize = 4096;

/// The tables have every time as milliseconds since 1970.
pub fn millis(span: Duration) -> i64 {
    span.as_millis() as i64
}

pub fn days_ago(since_1970: Duration, days: u32) -> i64 {
    millis(since_1970) - i64::from(days) * 86_400_000
}

/// A connection to either database. Parameters are written `$1`, `$2` and so on.
pub trait Sql {
    fn query(&mut self, sql: &str, values: &[Value]) -> Result<Vec<Row>>;
}

impl dyn Sql + '_ {
    pub fn run(&mut self, sql: &str, values: &[Value]) -> Result<()> {
        self.query(sql, values).map(drop)
    }

    pub fn row(&mut self, sql: &str, values: &[Value]) -> Result<Option<Row>> {
        Ok(self.query(sql, values)?.pop())
    }

    /// Returns the first column of the only row. With no row, the value is null.
    pub fn one<T: FromValue>(&mut self, sql: &str, values: &[Value]) -> Result<T> {
        self.row(sql, values)?.unwrap_or(Row(vec![Value::Null])).get(0)
    }

    /// Runs a statement in which `{}` stands for the list of `rows`, such as `($2,$3),($4,$5)`. A
    /// long list takes a few statements, and an empty one takes none.
    pub fn for_all(
        &mut self,
        sql: &str,
        values: &[Value],
        rows: impl IntoIterator<Item = impl Into<Vec<Value>>>,
    ) -> Result<Vec<Row>> {
        let (mut rows, mut found) = (Vec::from_iter(rows).into_iter(), Vec::new());
        while let Some(count) = CHUNKS.into_iter().find(|&count| count <= rows.len()) {
            let (mut values, mut list) = (values.to_vec(), Vec::new());
            for row in rows.by_ref().take(count).map(Into::<Vec<Value>>::into) {
                let names = (1..=row.len()).map(|column| format!("${}", values.len() + column));
                list.push(format!("({})", Vec::from_iter(names).join(",")));
                values.extend(row);
            }
            found.extend(self.query(&sql.replace("{}", &list.join(",")), &values)?);
        }
        Ok(found)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Bytes(Vec<u8>),
}

/// Makes an array of [`Value`]s from anything that converts to one.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::store::sql::Value::from($value)),*] };
}
pub(super) use values;

#[derive(Debug, PartialEq)]
pub struct Row(pub Vec<Value>);

impl Row {
    pub fn get<T: FromValue>(&self, column: usize) -> Result<T> {
        let detail = || format!("column {column} of a row makes no sense");
        T::from_value(&self.0[column])
            .ok_or_else(|| StoreError::new(StoreErrorKind::Damaged, detail()))
    }
}

pub trait FromValue: Sized {
    fn from_value(value: &Value) -> Option<Self>;
}

/// A column is a signed 64-bit integer, so the upper half of `u64` is stored as negative numbers.
macro_rules! integers {
    ($($type:ty),*) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Self::Integer(value as i64)
            }
        }

        impl FromValue for $type {
            fn from_value(value: &Value) -> Option<Self> {
                if let Value::Integer(value) = value { Some(*value as Self) } else { None }
            }
        }
    )*};
}
integers!(i32, i64, u32, u64, usize);

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Integer(value.into())
    }
}

impl From<f32> for Value {
    fn from(value: f32) -> Self {
        Self::Real(value.into())
    }
}

impl From<&str> for Value {
    fn from(value: &str) -> Self {
        Self::Text(value.into())
    }
}

impl From<Vec<u8>> for Value {
    fn from(value: Vec<u8>) -> Self {
        Self::Bytes(value)
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl FromValue for bool {
    fn from_value(value: &Value) -> Option<Self> {
        i64::from_value(value).map(|number| number != 0)
    }
}

impl FromValue for f32 {
    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Real(value) = value { Some(*value as f32) } else { None }
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Text(text) => Some(text.as_bytes().into()),
            Value::Bytes(bytes) => Some(bytes.clone()),
            _ => None,
        }
    }
}

impl FromValue for String {
    fn from_value(value: &Value) -> Option<Self> {
        Self::from_utf8(Vec::from_value(value)?).ok()
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: &Value) -> Option<Self> {
        if *value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// A value that is stored as JSON text.
pub struct Json<T>(pub T);

/// An enum's variant that is stored as its serde name, with no quotes.
pub struct EnumName<T>(pub T);

impl<T: Serialize> From<Json<T>> for Value {
    fn from(Json(record): Json<T>) -> Self {
        Self::Text(serde_json::to_string(&record).expect("a record is JSON"))
    }
}

impl<T: DeserializeOwned> FromValue for Json<T> {
    fn from_value(value: &Value) -> Option<Self> {
        serde_json::from_slice(&Vec::from_value(value)?).ok().map(Self)
    }
}

impl<T: Serialize> From<EnumName<T>> for Value {
    fn from(EnumName(name): EnumName<T>) -> Self {
        let Ok(serde_json::Value::String(name)) = serde_json::to_value(name) else {
            unreachable!("a unit variant is serialized as a string")
        };
        Self::Text(name)
    }
}

impl<T: DeserializeOwned> FromValue for EnumName<T> {
    fn from_value(value: &Value) -> Option<Self> {
        serde_json::from_value(String::from_value(value)?.into()).ok().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It keeps each statement with the number of its values.
    struct Recorder(Vec<(String, usize)>);

    impl Sql for Recorder {
        fn query(&mut self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
            self.0.push((sql.into(), values.len()));
            Ok(Vec::new())
        }
    }

    #[test]
    fn a_list_is_split_into_statements_of_the_prepared_sizes() {
        let mut recorder = Recorder(Vec::new());
        let db: &mut dyn Sql = &mut recorder;
        db.for_all("$1 {}", &values![0], (0..69).map(|row| values![row, row])).unwrap();
        let counts = Vec::from_iter(recorder.0.iter().map(|statement| statement.1));
        assert_eq!(counts, [1 + 128, 1 + 8, 1 + 2]);
        assert_eq!(recorder.0[1].0, "$1 ($2,$3),($4,$5),($6,$7),($8,$9)");
    }

    #[test]
    fn a_column_of_the_wrong_type_is_damage() {
        let row = Row(values![u64::MAX, "not JSON"].into());
        assert_eq!(row.get::<u64>(0).unwrap(), u64::MAX);
        assert_eq!(row.get::<Json<u32>>(1).err().unwrap().kind(), StoreErrorKind::Damaged);
    }
}
