//! A value inside an engine, and its conversion from and to [`Data`].

use std::borrow::Cow;
use std::ffi::c_char;
use std::ptr::{self, NonNull};
use std::slice;

use arrayvec::ArrayVec;
use rquickjs_sys as qjs;

use super::budget::BYTES_PER_STEP;
use super::engine::Engine;
use crate::data::{AXES, Data, MAX_ARGUMENTS};

/// This is a little more than the server takes of JSON, so that its own limit gives the message.
const MAX_DEPTH: usize = 70;
/// QuickJS has no name for the class of plain objects and of the instances of a script's classes.
const PLAIN_OBJECT: qjs::JSClassID = 1;

/// Why a call into the engine, or a conversion, has no value.
pub enum Stop {
    /// The engine has an exception, or has overrun.
    Thrown,
    /// The value is of a sort that cannot leave the engine.
    Unfit(String),
}

/// One counted reference to a value.
pub struct Value<'a> {
    engine: &'a Engine,
    raw: qjs::JSValue,
}

impl<'a> Value<'a> {
    /// Takes over the reference that a function of QuickJS has returned.
    ///
    /// # Safety
    /// `raw` is a value of `engine`, and nothing else will free this reference.
    pub unsafe fn own(engine: &'a Engine, raw: qjs::JSValue) -> Result<Self, Stop> {
        // SAFETY: this only reads the tag.
        if unsafe { qjs::JS_IsException(raw) } {
            Err(Stop::Thrown)
        } else {
            Ok(Self { engine, raw })
        }
    }

    /// Makes a new reference to a value that QuickJS has lent.
    ///
    /// # Safety
    /// `raw` is a live value of `engine`.
    pub unsafe fn share(engine: &'a Engine, raw: qjs::JSValue) -> Self {
        // SAFETY: the caller says so.
        Self { engine, raw: unsafe { qjs::JS_DupValue(engine.context(), raw) } }
    }

    /// Calls a function of QuickJS that may run a script's code, and takes over what it returns.
    ///
    /// # Safety
    /// As for [`own`](Self::own).
    pub unsafe fn guarded(
        engine: &'a Engine,
        call: impl FnOnce() -> qjs::JSValue + Copy,
    ) -> Result<Self, Stop> {
        // SAFETY: the caller says so.
        unsafe { Self::own(engine, engine.budget.watchdog.guard(call).ok_or(Stop::Thrown)?) }
    }

    pub fn raw(&self) -> qjs::JSValue {
        self.raw
    }

    pub fn into_raw(self) -> qjs::JSValue {
        std::mem::ManuallyDrop::new(self).raw
    }

    pub fn text(engine: &'a Engine, text: &str) -> Result<Self, Stop> {
        // SAFETY: QuickJS copies the bytes, and returns a new reference.
        unsafe {
            let raw = qjs::JS_NewStringLen(engine.context(), text.as_ptr().cast(), text.len() as _);
            Self::own(engine, raw)
        }
    }

    /// Copies `data` into the engine, which costs the script steps.
    pub fn of(engine: &'a Engine, data: &Data) -> Result<Self, Stop> {
        let context = engine.context();
        engine.budget.spend(1);
        // SAFETY: each of these returns a new reference, and takes over those that it is given.
        unsafe {
            let raw = match data {
                Data::Undefined => qjs::JS_UNDEFINED,
                Data::Null => qjs::JS_NULL,
                Data::Bool(flag) => qjs::JS_MKVAL(qjs::JS_TAG_BOOL, (*flag).into()),
                Data::Number(number) => qjs::JS_NewFloat64(*number),
                Data::BigInt(number @ ..0) => qjs::JS_NewBigInt64(context, *number as i64),
                Data::BigInt(number) => qjs::JS_NewBigUint64(context, *number as u64),
                Data::Text(text) => return Self::text(engine, text),
                Data::Bytes(bytes) => {
                    qjs::JS_NewUint8ArrayCopy(context, bytes.as_ptr(), bytes.len() as _)
                }
                Data::List(items) => {
                    let items = items.iter().map(|item| Self::of(engine, item));
                    let items: Vec<Self> = items.collect::<Result<_, _>>()?;
                    let items = Vec::from_iter(items.into_iter().map(Self::into_raw));
                    qjs::JS_NewArrayFrom(context, items.len() as _, items.as_ptr())
                }
                Data::Object(entries) => {
                    let object = Self::own(engine, qjs::JS_NewObject(context))?;
                    for (key, value) in entries {
                        object.define(key, Self::of(engine, value)?)?;
                    }
                    return Ok(object);
                }
                Data::Whereabouts(position) => return Self::frozen_position(engine, position),
            };
            Self::own(engine, raw)
        }
    }

    /// This takes a fraction of the time of `Object.freeze`, which gives each object a shape of its own.
    fn frozen_position(engine: &'a Engine, position: &[f64; 3]) -> Result<Self, Stop> {
        let (context, flags) = (engine.context(), qjs::JS_PROP_ENUMERABLE as _);
        // SAFETY: the object is new and plain, so no code runs. Numbers have no references.
        unsafe {
            let object = Self::own(engine, qjs::JS_NewObject(context))?;
            for (axis, &at) in engine.axes.get().into_iter().zip(position) {
                let at = qjs::JS_NewFloat64(at);
                if qjs::JS_DefinePropertyValue(context, object.raw, axis, at, flags) < 0 {
                    return Err(Stop::Thrown);
                }
            }
            qjs::JS_PreventExtensions(context, object.raw);
            Ok(object)
        }
    }

    /// Gives a plain object a property. No setter is called.
    pub fn define(&self, key: &str, value: Self) -> Result<(), Stop> {
        let (context, flags) = (self.engine.context(), qjs::JS_PROP_C_W_E as _);
        // SAFETY: the property takes over the value's reference.
        let outcome = self.with_atom(key, |atom| unsafe {
            qjs::JS_DefinePropertyValue(context, self.raw, atom, value.into_raw(), flags)
        });
        if outcome? < 0 { Err(Stop::Thrown) } else { Ok(()) }
    }

    pub fn get(&self, key: &str) -> Result<Self, Stop> {
        self.with_atom(key, |atom| self.get_atom(atom))?
    }

    fn get_atom(&self, atom: qjs::JSAtom) -> Result<Self, Stop> {
        let (context, raw) = (self.engine.context(), self.raw);
        // SAFETY: this returns a new reference.
        unsafe { Self::guarded(self.engine, || qjs::JS_GetProperty(context, raw, atom)) }
    }

    fn with_atom<T>(&self, key: &str, work: impl FnOnce(qjs::JSAtom) -> T) -> Result<T, Stop> {
        let context = self.engine.context();
        // SAFETY: the atom is freed once, unless the engine has been abandoned meanwhile.
        unsafe {
            let atom = qjs::JS_NewAtomLen(context, key.as_ptr().cast(), key.len() as _);
            let returned = (atom != qjs::JS_ATOM_NULL).then(|| work(atom)).ok_or(Stop::Thrown);
            if !self.engine.budget.watchdog.has_jumped() {
                qjs::JS_FreeAtom(context, atom);
            }
            returned
        }
    }

    pub fn call(&self, arguments: &[Self]) -> Result<Self, Stop> {
        let mut arguments =
            ArrayVec::<_, MAX_ARGUMENTS>::from_iter(arguments.iter().map(Self::raw));
        let (count, first) = (arguments.len() as _, arguments.as_mut_ptr());
        let (context, function) = (self.engine.context(), self.raw);
        // SAFETY: the arguments are only lent, and the result is a new reference.
        unsafe {
            Self::guarded(self.engine, || {
                qjs::JS_Call(context, function, qjs::JS_UNDEFINED, count, first)
            })
        }
    }

    /// Copies the value out of the engine. That costs steps, which also bound the size of a value
    /// whose parts are shared many times over.
    pub fn to_data(&self) -> Result<Data, Stop> {
        self.read(MAX_DEPTH)
    }

    fn read(&self, depth: usize) -> Result<Data, Stop> {
        self.spend(0)?;
        // SAFETY: each value is read as its tag says.
        Ok(unsafe {
            match qjs::JS_VALUE_GET_NORM_TAG(self.raw) {
                qjs::JS_TAG_UNDEFINED => Data::Undefined,
                qjs::JS_TAG_NULL => Data::Null,
                qjs::JS_TAG_BOOL => Data::Bool(qjs::JS_VALUE_GET_BOOL(self.raw)),
                qjs::JS_TAG_INT => Data::Number(qjs::JS_VALUE_GET_INT(self.raw).into()),
                qjs::JS_TAG_FLOAT64 => Data::Number(qjs::JS_VALUE_GET_FLOAT64(self.raw)),
                qjs::JS_TAG_STRING | qjs::JS_TAG_STRING_ROPE => Data::Text(self.string()?.into()),
                qjs::JS_TAG_SHORT_BIG_INT | qjs::JS_TAG_BIG_INT => {
                    Data::BigInt(self.string()?.parse().map_err(|_| unfit("a bigint this large"))?)
                }
                qjs::JS_TAG_OBJECT if depth == 0 => {
                    return Err(unfit("a value that contains itself, or is nested this deeply,"));
                }
                qjs::JS_TAG_OBJECT => self.read_object(depth - 1)?,
                _ => return Err(unfit("a symbol")),
            }
        })
    }

    fn read_object(&self, depth: usize) -> Result<Data, Stop> {
        let (engine, context, raw) = (self.engine, self.engine.context(), self.raw);
        // SAFETY: the value is an object, and is used only as the class that it has.
        unsafe {
            if qjs::JS_GetClassID(raw) == PLAIN_OBJECT {
                self.read_properties(depth)
            } else if qjs::JS_IsArray(raw) {
                let mut length = 0;
                qjs::JS_GetLength(context, raw, &mut length);
                let item = |index| {
                    Self::guarded(engine, || qjs::JS_GetPropertyUint32(context, raw, index))?
                        .read(depth)
                };
                (0..length as u32).map(item).collect::<Result<_, _>>().map(Data::List)
            } else if qjs::JS_GetTypedArrayType(raw) as u32
                == qjs::JSTypedArrayEnum_JS_TYPED_ARRAY_UINT8
            {
                let mut length = 0;
                let bytes = qjs::JS_GetUint8Array(context, &mut length, raw);
                let bytes = NonNull::new(bytes).ok_or(Stop::Thrown)?;
                self.spend(length as usize)?;
                Ok(Data::Bytes(slice::from_raw_parts(bytes.as_ptr(), length as usize).into()))
            } else if qjs::JS_IsFunction(context, raw) {
                Err(unfit("a function"))
            } else {
                Err(unfit("an object such as a Map or a Set, or any typed array but a Uint8Array,"))
            }
        }
    }

    fn read_properties(&self, depth: usize) -> Result<Data, Stop> {
        let (engine, context, raw) = (self.engine, self.engine.context(), self.raw);
        let (mut table, mut count) = (ptr::null_mut(), 0);
        let flags = (qjs::JS_GPN_STRING_MASK | qjs::JS_GPN_ENUM_ONLY) as _;
        // SAFETY: a plain object lists its keys without running code. The table has `count` entries
        // until it is freed, which an abandoned engine does not need.
        unsafe {
            if qjs::JS_GetOwnPropertyNames(context, &mut table, &mut count, raw, flags) < 0 {
                return Err(Stop::Thrown);
            }
            let entry = |index| {
                let atom = (*table.add(index)).atom;
                let key = match engine.axes.get().iter().position(|&axis| axis == atom) {
                    Some(axis) => AXES[axis].into(),
                    None => {
                        Self::own(engine, qjs::JS_AtomToString(context, atom))?.string()?.into()
                    }
                };
                Ok((key, self.get_atom(atom)?.read(depth)?))
            };
            let entries: Result<_, Stop> = (0..count as usize).map(entry).collect();
            if !engine.budget.watchdog.has_jumped() {
                qjs::JS_FreePropertyEnum(context, table, count);
            }
            entries.map(Data::Object)
        }
    }

    pub fn string(&self) -> Result<String, Stop> {
        Ok(self.chars()?.text().into_owned())
    }

    /// The value as `String(value)` gives it.
    pub fn chars(&self) -> Result<Chars<'a>, Stop> {
        let (engine, context, raw, mut length) = (self.engine, self.engine.context(), self.raw, 0);
        let length_out = &raw mut length;
        // SAFETY: the length is written before this returns.
        let convert = || unsafe { qjs::JS_ToCStringLen2(context, length_out, raw, false) };
        let first = engine.budget.watchdog.guard(convert).filter(|first| !first.is_null());
        let chars = Chars { engine, first: first.ok_or(Stop::Thrown)?, length: length as usize };
        self.spend(chars.length).map(|()| chars)
    }

    fn spend(&self, bytes: usize) -> Result<(), Stop> {
        self.engine.budget.spend(1 + (bytes / BYTES_PER_STEP) as u64);
        if self.engine.may_go_on() { Ok(()) } else { Err(Stop::Thrown) }
    }
}

impl Drop for Value<'_> {
    fn drop(&mut self) {
        if !self.engine.budget.watchdog.has_jumped() {
            // SAFETY: this reference is ours, and the engine is whole.
            unsafe { qjs::JS_FreeValue(self.engine.context(), self.raw) };
        }
    }
}

/// A text of the engine's, in UTF-8.
pub struct Chars<'a> {
    engine: &'a Engine,
    first: *const c_char,
    length: usize,
}

impl Chars<'_> {
    fn bytes(&self) -> &[u8] {
        // SAFETY: QuickJS keeps so many bytes until they are freed.
        unsafe { slice::from_raw_parts(self.first.cast(), self.length) }
    }

    /// Half of a surrogate pair becomes U+FFFD.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes())
    }
}

impl Drop for Chars<'_> {
    fn drop(&mut self) {
        if !self.engine.budget.watchdog.has_jumped() {
            // SAFETY: this text is ours, and the engine is whole.
            unsafe { qjs::JS_FreeCString(self.engine.context(), self.first) };
        }
    }
}

fn unfit(what: &str) -> Stop {
    Stop::Unfit(format!("{what} cannot be passed to the server"))
}
