//! What SQLite and PostgreSQL have in common, so that each query is written once for both.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Result};

/// The numbers of rows that one statement takes. They are few, so that each statement is prepared once.
const CHUNKS: [usize; 4] = [64, 16, 4, 1];

/// A connection. Parameters are `$1`, `$2` and so on.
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

    /// The first column of the only row, which is null if there is no row.
    pub fn one<T: FromValue>(&mut self, sql: &str, values: &[Value]) -> Result<T> {
        self.row(sql, values)?.unwrap_or(Row(vec![Value::Null])).get(0)
    }

    /// Runs a statement whose `{}` stands for a list of `rows`, in few round trips.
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
                let names = (1..=row.len()).map(|it| format!("${}", values.len() + it));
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

macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::store::sql::Value::from($value)),*] };
}
pub(super) use values;

#[derive(Debug, PartialEq)]
pub struct Row(pub Vec<Value>);

impl Row {
    pub fn get<T: FromValue>(&self, column: usize) -> Result<T> {
        T::from_value(&self.0[column])
            .ok_or_else(|| Error::Damaged(format!("column {column} of a row makes no sense")))
    }
}

pub trait FromValue: Sized {
    fn from_value(value: &Value) -> Option<Self>;
}

/// A column has 64 bits and a sign, so the upper half of a `u64` reads as negative there.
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
        i64::from_value(value).map(|it| it != 0)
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

pub struct Json<T>(pub T);

/// One of an enum's words, with no quotes.
pub struct Word<T>(pub T);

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

impl<T: Serialize> From<Word<T>> for Value {
    fn from(Word(word): Word<T>) -> Self {
        let Ok(serde_json::Value::String(word)) = serde_json::to_value(word) else {
            unreachable!("it is one of an enum's words")
        };
        Self::Text(word)
    }
}

impl<T: DeserializeOwned> FromValue for Word<T> {
    fn from_value(value: &Value) -> Option<Self> {
        serde_json::from_value(String::from_value(value)?.into()).ok().map(Self)
    }
}
