//! The fields that a script has declared, and the conversion of their values.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tickshard_proto::state::{ROOM_KIND, Value};
use tickshard_proto::wire::{self, FieldAccess, FieldSchema};
use tickshard_rules::arena::{AnyField, Arena, Field, Holder, Rotation};
use tickshard_rules::engine::{AnyValue, FieldType, check_declarations};

use crate::data::{Data, FromData, object};

const SCALARS: [(&str, FieldType); 7] = [
    ("bool", FieldType::Bool),
    ("int", FieldType::Int),
    ("long", FieldType::Long),
    ("float", FieldType::Float),
    ("rotation", FieldType::Rotation),
    ("text", FieldType::Text),
    ("bytes", FieldType::Bytes),
];
const ACCESS: [(&str, FieldAccess); 2] =
    [("side", FieldAccess::Side), ("owner", FieldAccess::Owner)];

pub struct ScriptField {
    name: &'static str,
    value_type: FieldType,
    field: Field<AnyValue>,
}

#[derive(Default)]
pub struct Declarations {
    /// The room's own fields are those of a kind too.
    kinds: Vec<(u32, Vec<Field<AnyValue>>)>,
    /// These are by the numbers that the script has given them.
    fields: BTreeMap<u32, ScriptField>,
}

impl Declarations {
    pub fn apply(&self, arena: &mut Arena) {
        for (kind, fields) in &self.kinds {
            let fields = any_fields(fields);
            if *kind == ROOM_KIND {
                arena.declare_room(&fields)
            } else {
                arena.declare(*kind, &fields)
            }
        }
    }

    /// Whether clients would be told the same of both. A kind with no fields is nothing to them.
    pub fn is_like(&self, other: &Self) -> bool {
        self.kinds == other.kinds
    }

    pub fn field(&self, id: u32) -> Result<&ScriptField, String> {
        self.fields.get(&id).ok_or_else(|| "these rules have not declared that field".into())
    }
}

impl FromData for Declarations {
    fn from_data(data: Data) -> Result<Self, String> {
        let mut all = Self::default();
        let mut kinds: Vec<(u32, Vec<Data>)> = data.parse::<Option<_>>()?.unwrap_or_default();
        kinds.sort_by_key(|&(kind, _)| kind);
        if let Some(pair) = kinds.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(format!("two kinds have the number {}", pair[0].0));
        }
        for (kind, specs) in kinds.into_iter().filter(|(_, specs)| !specs.is_empty()) {
            let mut fields = Vec::new();
            for mut spec in specs {
                let (id, name): (u32, String) = (spec.property("id")?, spec.property("name")?);
                let field = ScriptField::new(&name, spec);
                let field =
                    field.map_err(|problem| format!("the field `{name:.40}`: {problem}"))?;
                fields.push(field.field);
                all.fields.insert(id, field);
            }
            all.kinds.push((kind, fields));
        }
        check_declarations(all.kinds.iter().map(|(kind, fields)| (*kind, any_fields(fields))))?;
        Ok(all)
    }
}

fn any_fields(fields: &[Field<AnyValue>]) -> Vec<&dyn AnyField> {
    fields.iter().map(|field| field as &dyn AnyField).collect()
}

impl ScriptField {
    fn new(name: &str, mut spec: Data) -> Result<Self, String> {
        let mut words: Vec<Data> = spec.property("type")?;
        if name.len() > 32 || words.len() > 5 {
            return Err(
                "a name has at most 32 bytes, and lists and maps nest at most 4 deep".into()
            );
        }
        let mut value_type = words.pop().unwrap_or_default().word(&SCALARS)?;
        for word in words.into_iter().rev() {
            let item = &intern((String::new(), value_type)).1;
            value_type =
                word.word(&[("list", FieldType::List(item)), ("map", FieldType::Map(item))])?;
        }
        let access = spec.property::<Option<Data>>("access")?.map(|word| word.word(&ACCESS));
        let schema = FieldSchema {
            access: access.transpose()?.unwrap_or(FieldAccess::Public).into(),
            steps_per_unit: spec.property::<Option<f64>>("precision")?.map_or(100.0, f64::recip),
            slot: spec.property("slot")?,
            interpolated: spec.flag("interpolated")?,
            ..wire::FieldSchema::default()
        };
        let name = &intern((name.into(), value_type)).0;
        Ok(Self { name, value_type, field: AnyValue::field(name, value_type, &schema)? })
    }

    pub fn get(&self, arena: &Arena, holder: Holder) -> Data {
        arena
            .get(holder, self.field)
            .0
            .map_or_else(|| empty(self.value_type), |value| to_data(&value))
    }

    pub fn set(&self, arena: &mut Arena, holder: Holder, data: Data) -> Result<(), String> {
        let value = to_value(data, self.value_type)
            .map_err(|problem| format!("`{}`: {problem}", self.name))?;
        arena
            .update(holder, self.field, |old| old.0 = Some(value))
            .map_err(|error| error.to_string())
    }
}

/// A field's name and type last for good, as those of Rust rules do. Each is kept once, however often
/// scripts are reloaded. No shard comes here, since declarations are read when a script is loaded.
fn intern(wanted: (String, FieldType)) -> &'static (String, FieldType) {
    static KEPT: Mutex<Vec<&(String, FieldType)>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock().expect("nothing here panics");
    kept.iter().copied().find(|&known| *known == wanted).unwrap_or_else(|| {
        kept.push(Box::leak(Box::new(wanted)));
        kept[kept.len() - 1]
    })
}

fn to_value(mut data: Data, value_type: FieldType) -> Result<Value, String> {
    Ok(match value_type {
        FieldType::Bool => Value::Bool(data.parse()?),
        FieldType::Int => Value::Int(data.parse()?),
        FieldType::Long => Value::Long(data.parse()?),
        FieldType::Float => Value::Float(data.parse()?),
        FieldType::Rotation => {
            let [x, y, z, w] = ["x", "y", "z", "w"].map(|part| data.property(part));
            Value::Rotation(Rotation::new([x?, y?, z?, w?]))
        }
        FieldType::Text => Value::Text(data.parse::<String>()?.into()),
        FieldType::Bytes => Value::Bytes(data.bytes()?.into()),
        FieldType::List(&item) => {
            let items = data.parse::<Vec<Data>>()?.into_iter().map(|data| to_value(data, item));
            Value::List(items.collect::<Result<_, _>>()?)
        }
        FieldType::Map(&item) => {
            let Data::Object(entries) = data else { return Err(data.mismatch("an object")) };
            let entries = entries
                .into_iter()
                .map(|(key, data)| Ok((key.into_owned(), to_value(data, item)?)));
            Value::Map(Arc::new(entries.collect::<Result<_, String>>()?))
        }
    })
}

fn to_data(value: &Value) -> Data {
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Int(int) => f64::from(*int).into(),
        Value::Long(long) => Data::BigInt((*long).into()),
        Value::Float(float) => (*float).into(),
        Value::Rotation(rotation) => {
            let [x, y, z, w] = rotation.quaternion().map(f64::from);
            object! { "x": x, "y": y, "z": z, "w": w }
        }
        Value::Text(text) => (&**text).into(),
        Value::Bytes(bytes) => (&**bytes).into(),
        Value::List(items) => Data::list(items.iter().map(to_data)),
        Value::Map(entries) => {
            Data::entries(entries.iter().map(|(key, value)| (key.clone(), to_data(value))))
        }
        _ => Data::Undefined,
    }
}

fn empty(value_type: FieldType) -> Data {
    match value_type {
        FieldType::Bool => false.into(),
        FieldType::Int | FieldType::Float => 0.0.into(),
        FieldType::Long => Data::BigInt(0),
        FieldType::Rotation => to_data(&Value::Rotation(Rotation::default())),
        FieldType::Text => "".into(),
        FieldType::Bytes => Data::Bytes(Vec::new()),
        FieldType::List(_) => Data::List(Vec::new()),
        FieldType::Map(_) => Data::Object(Vec::new()),
    }
}
