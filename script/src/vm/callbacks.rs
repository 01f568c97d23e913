//! The functions through which QuickJS calls us. Each finds its engine behind an opaque pointer,
//! and does its work behind the watchdog's shield.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{ptr, slice};

use arrayvec::ArrayVec;
use rquickjs_sys as qjs;

use super::budget::STEPS_PER_REPORT;
use super::engine::Engine;
use super::heap::Heap;
use super::value::{Stop, Value};
use crate::data::MAX_ARGUMENTS;

pub const ALLOCATOR: qjs::JSMallocFunctions = qjs::JSMallocFunctions {
    js_calloc: Some(calloc),
    js_malloc: Some(malloc),
    js_free: Some(free),
    js_realloc: Some(realloc),
    js_malloc_usable_size: Some(usable_size),
};

/// # Safety
/// `opaque` is the pointer that an engine gave QuickJS, which only calls while that engine lives.
unsafe fn engine<'a>(opaque: *mut c_void) -> &'a Engine {
    // SAFETY: the caller says so.
    unsafe { &*opaque.cast() }
}

unsafe extern "C" fn realloc(
    opaque: *mut c_void,
    block: *mut c_void,
    size: qjs::size_t,
) -> *mut c_void {
    // SAFETY: QuickJS passes only its own blocks, and the budget refuses any large size.
    unsafe {
        let (Engine { heap, budget, .. }, size) = (engine(opaque), size as usize);
        budget.watchdog.shield(|| {
            let is_allowed = budget.allows(heap.used(), size.saturating_sub(Heap::size_of(block)));
            if is_allowed { heap.resize(block, size) } else { ptr::null_mut() }
        })
    }
}

unsafe extern "C" fn malloc(opaque: *mut c_void, size: qjs::size_t) -> *mut c_void {
    // SAFETY: a null block asks for a new one.
    unsafe { realloc(opaque, ptr::null_mut(), size) }
}

unsafe extern "C" fn calloc(
    opaque: *mut c_void,
    count: qjs::size_t,
    each: qjs::size_t,
) -> *mut c_void {
    let size = count.saturating_mul(each);
    // SAFETY: a block that was given has `size` bytes.
    unsafe {
        let block = malloc(opaque, size);
        if !block.is_null() {
            block.write_bytes(0, size as usize);
        }
        block
    }
}

unsafe extern "C" fn free(opaque: *mut c_void, block: *mut c_void) {
    // SAFETY: QuickJS passes only its own blocks.
    unsafe {
        let Engine { heap, budget, .. } = engine(opaque);
        if !block.is_null() {
            budget.watchdog.shield(|| heap.free(block));
        }
    }
}

unsafe extern "C" fn usable_size(block: *const c_void) -> qjs::size_t {
    // SAFETY: QuickJS passes only its own blocks.
    unsafe { Heap::size_of(block) as _ }
}

/// An answer other than 0 throws an error that no script can catch.
pub unsafe extern "C" fn report_steps(_: *mut qjs::JSContext, opaque: *mut c_void) -> c_int {
    // SAFETY: the engine gave this pointer.
    let engine = unsafe { engine(opaque) };
    engine.budget.spend(STEPS_PER_REPORT);
    (!engine.may_go_on()).into()
}

pub unsafe extern "C" fn load_module(
    context: *mut qjs::JSContext,
    name: *const c_char,
    opaque: *mut c_void,
) -> *mut qjs::JSModuleDef {
    // SAFETY: the name is a C string. The context keeps each module, so its definition outlives
    // the reference that is freed here.
    unsafe {
        let engine = engine(opaque);
        engine.budget.watchdog.shield(|| {
            match engine.load(&CStr::from_ptr(name).to_string_lossy()) {
                Some(Ok(module)) => qjs::JS_VALUE_GET_PTR(module.raw()).cast(),
                Some(Err(_)) => ptr::null_mut(),
                // Compiling a module asks for its imports, and needs nothing of them.
                None => qjs::JS_NewCModule(context, name, None),
            }
        })
    }
}

pub unsafe extern "C" fn track_rejection(
    _: *mut qjs::JSContext,
    promise: qjs::JSValue,
    _: qjs::JSValue,
    is_handled: bool,
    opaque: *mut c_void,
) {
    // SAFETY: the engine gave this pointer, and the promise is lent for the call.
    unsafe {
        let engine = engine(opaque);
        engine
            .budget
            .watchdog
            .shield(|| engine.track_rejection(Value::share(engine, promise), is_handled));
    }
}

/// Runs a function that scripts can call, and throws its error.
///
/// # Safety
/// The arguments are those that QuickJS has called a function with.
unsafe fn native<'a>(
    context: *mut qjs::JSContext,
    (count, first): (c_int, *mut qjs::JSValue),
    function: fn(&'a Engine, &[Value<'a>]) -> Result<Value<'a>, Stop>,
) -> qjs::JSValue {
    // SAFETY: the runtime's opaque pointer is its engine, and there are `count` arguments.
    unsafe {
        let engine: &'a Engine = engine(qjs::JS_GetRuntimeOpaque(qjs::JS_GetRuntime(context)));
        engine.budget.watchdog.shield(|| {
            let raw = if count > 0 { slice::from_raw_parts(first, count as usize) } else { &[] };
            let arguments = raw.iter().take(MAX_ARGUMENTS).map(|&raw| Value::share(engine, raw));
            let arguments = ArrayVec::<_, MAX_ARGUMENTS>::from_iter(arguments);
            function(engine, &arguments).map_or_else(|stop| engine.throw(stop), Value::into_raw)
        })
    }
}

pub unsafe extern "C" fn call_host(
    context: *mut qjs::JSContext,
    _: qjs::JSValue,
    count: c_int,
    first: *mut qjs::JSValue,
) -> qjs::JSValue {
    // SAFETY: these are QuickJS's arguments.
    unsafe { native(context, (count, first), Engine::call_host) }
}

/// This is `Error.prepareStackTrace`. It is the call of a class and not a function, because QuickJS
/// calls no function once the stack is full, and that is the error that we most need to hear of.
pub unsafe extern "C" fn prepare_stack_trace(
    context: *mut qjs::JSContext,
    _: qjs::JSValue,
    _: qjs::JSValue,
    count: c_int,
    first: *mut qjs::JSValue,
    _: c_int,
) -> qjs::JSValue {
    // SAFETY: these are QuickJS's arguments.
    unsafe { native(context, (count, first), Engine::prepare_stack_trace) }
}
