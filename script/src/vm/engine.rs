//! One QuickJS runtime with its one context, its heap and its budget.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::sync::Arc;

use arrayvec::ArrayVec;
use rquickjs_sys as qjs;
use tickshard_rules::engine::panic_text;

use super::budget::{Budget, Limits, Overrun};
use super::heap::Heap;
use super::value::{Stop, Value};
use super::{Host, callbacks, math};
use crate::data::{AXES, Args, Data, MAX_ARGUMENTS};
use crate::program::Program;

/// A call of the host costs this much beyond the copying of its arguments and its reply.
const HOST_CALL_STEPS: u64 = 5;
/// Making a stack trace may take the stack this far beyond its limit.
const TRACE_STACK_BYTES: usize = 64 * 1024;

pub struct Engine {
    pub heap: Heap,
    pub budget: Budget,
    runtime: Cell<*mut qjs::JSRuntime>,
    context: Cell<*mut qjs::JSContext>,
    /// An engine that only compiles has none.
    program: Option<Arc<Program>>,
    /// The object in `host.ts` that has each function by which we call the script.
    entries: Cell<qjs::JSValue>,
    /// The atoms of [`AXES`]. Most objects that pass are positions.
    pub axes: Cell<[qjs::JSAtom; 3]>,
    /// Whoever has called the script, while the script runs.
    host: Cell<Option<NonNull<Host<'static>>>>,
    /// The promises that have been rejected with nothing to catch that, oldest first.
    rejected: RefCell<Vec<qjs::JSValue>>,
    is_tracing: Cell<bool>,
    /// Where the script was when it overran.
    pub trace: RefCell<Option<String>>,
    /// The message of a panic in the host, which may have left the room half changed.
    pub panic: RefCell<Option<String>>,
}

impl Engine {
    /// An engine with the language's own objects, but no `Date`, `WeakRef` or `eval`.
    pub fn new(program: Option<Arc<Program>>, limits: Limits) -> Box<Self> {
        let engine = Box::new(Self {
            heap: Heap::new(),
            budget: Budget::new(limits),
            runtime: Cell::default(),
            context: Cell::default(),
            program,
            entries: Cell::new(qjs::JS_UNDEFINED),
            axes: Cell::default(),
            host: Cell::new(None),
            rejected: RefCell::default(),
            is_tracing: Cell::new(false),
            trace: RefCell::default(),
            panic: RefCell::default(),
        });
        let opaque: *mut c_void = ptr::from_ref::<Self>(&engine).cast_mut().cast();
        // SAFETY: the box keeps the engine where `opaque` points. These calls fail only for want of
        // memory, and the least budget is many times what they take.
        unsafe {
            let runtime = qjs::JS_NewRuntime2(&callbacks::ALLOCATOR, opaque);
            assert!(!runtime.is_null(), "QuickJS starts");
            qjs::JS_SetRuntimeOpaque(runtime, opaque);
            qjs::JS_SetMaxStackSize(runtime, limits.stack_bytes() as _);
            qjs::JS_SetInterruptHandler(runtime, Some(callbacks::report_steps), opaque);
            qjs::JS_SetModuleLoaderFunc(runtime, None, Some(callbacks::load_module), opaque);
            qjs::JS_SetHostPromiseRejectionTracker(
                runtime,
                Some(callbacks::track_rejection),
                opaque,
            );
            let context = qjs::JS_NewContextRaw(runtime);
            let intrinsics = [
                qjs::JS_AddIntrinsicBaseObjects,
                qjs::JS_AddIntrinsicRegExp,
                qjs::JS_AddIntrinsicJSON,
                qjs::JS_AddIntrinsicProxy,
                qjs::JS_AddIntrinsicMapSet,
                qjs::JS_AddIntrinsicTypedArrays,
                qjs::JS_AddIntrinsicPromise,
            ];
            let is_made = !context.is_null() && intrinsics.iter().all(|add| add(context) == 0);
            assert!(is_made, "QuickJS starts");
            engine.runtime.set(runtime);
            engine.context.set(context);
            engine.axes.set(AXES.map(|axis| qjs::JS_NewAtomLen(context, axis.as_ptr().cast(), 1)));
        }
        engine
    }

    pub fn context(&self) -> *mut qjs::JSContext {
        self.context.get()
    }

    /// False once the script has to stop. It may still say where it was.
    pub fn may_go_on(&self) -> bool {
        let has_failed = self.budget.overrun().is_some() || self.panic.borrow().is_some();
        !self.budget.watchdog.has_jumped() && (!has_failed || self.is_tracing.get())
    }

    /// Compiles a module to bytecode. Only this lets an engine parse code.
    pub fn compile(&self, name: &CStr, code: &CStr) -> Result<Vec<u8>, Stop> {
        let (context, mut length) = (self.context(), 0);
        let flags = (qjs::JS_EVAL_TYPE_MODULE | qjs::JS_EVAL_FLAG_COMPILE_ONLY) as _;
        let parts = (qjs::JS_WRITE_OBJ_BYTECODE | qjs::JS_WRITE_OBJ_STRIP_SOURCE) as _;
        // SAFETY: nothing runs. The bytecode has `length` bytes until it is freed.
        unsafe {
            qjs::JS_AddIntrinsicEval(context);
            let (text, bytes) = (code.as_ptr(), code.count_bytes() as _);
            let module =
                Value::own(self, qjs::JS_Eval(context, text, bytes, name.as_ptr(), flags))?;
            let written = qjs::JS_WriteObject(context, &mut length, module.raw(), parts);
            let written = NonNull::new(written).ok_or(Stop::Thrown)?;
            let bytecode =
                NonNull::slice_from_raw_parts(written, length as usize).as_ref().to_vec();
            qjs::js_free(context, written.as_ptr().cast());
            Ok(bytecode)
        }
    }

    /// Reads a module of the program into the engine, unless it has no program.
    pub fn load(&self, name: &str) -> Option<Result<Value<'_>, Stop>> {
        let Some(bytecode) = self.program.as_ref()?.bytecode(name) else {
            self.throw(Stop::Unfit(format!("there is no module {name}")));
            return Some(Err(Stop::Thrown));
        };
        let (context, flags) = (self.context(), qjs::JS_READ_OBJ_BYTECODE as _);
        let (bytes, length) = (bytecode.as_ptr(), bytecode.len() as _);
        // SAFETY: bytecode comes only from `compile`, in this process.
        Some(unsafe { Value::guarded(self, || qjs::JS_ReadObject(context, bytes, length, flags)) })
    }

    /// Adds our own globals, and runs the module that takes them and leaves its entries there.
    pub fn start_runtime(&self, module: &str) -> Result<(), Stop> {
        let context = self.context();
        // SAFETY: each function is passed with the prototype that it has, and each reference is new.
        unsafe {
            let global = Value::own(self, qjs::JS_GetGlobalObject(context))?;
            let add = |to: &Value<'_>, name: &CStr, function: *const (), (length, prototype)| {
                let function = std::mem::transmute::<*const (), qjs::JSCFunction>(function);
                let raw =
                    qjs::JS_NewCFunction2(context, function, name.as_ptr(), length, prototype, 0);
                match qjs::JS_SetPropertyStr(
                    context,
                    to.raw(),
                    name.as_ptr(),
                    Value::own(self, raw)?.into_raw(),
                ) {
                    ..0 => Err(Stop::Thrown),
                    _ => Ok(()),
                }
            };
            let math = global.get("Math")?;
            for (name, function) in math::UNARY {
                add(&math, name, function as _, (1, qjs::JSCFunctionEnum_JS_CFUNC_f_f))?;
            }
            for (name, function) in math::BINARY {
                add(&math, name, function as _, (2, qjs::JSCFunctionEnum_JS_CFUNC_f_f_f))?;
            }
            let generic = (0, qjs::JSCFunctionEnum_JS_CFUNC_generic);
            add(&global, c"$host", callbacks::call_host as _, generic)?;

            let class = qjs::JS_NewClassID(self.runtime.get(), &mut 0);
            let call: qjs::JSClassCall = Some(callbacks::prepare_stack_trace);
            let definition =
                qjs::JSClassDef { class_name: c"Function".as_ptr(), call, ..std::mem::zeroed() };
            qjs::JS_NewClass(self.runtime.get(), class, &definition);
            global.define(
                "$prepareStackTrace",
                Value::own(self, qjs::JS_NewObjectClass(context, class))?,
            )?;

            self.evaluate(module)?;
            self.entries.set(global.get("$entries")?.into_raw());
        }
        Ok(())
    }

    /// Runs a module of the program, after those that it imports.
    pub fn evaluate(&self, name: &str) -> Result<(), Stop> {
        let context = self.context();
        let module = self.load(name).expect("an engine that runs has a program")?.into_raw();
        // SAFETY: evaluating takes over the module's reference, and returns a promise.
        unsafe {
            let promise = Value::guarded(self, || match qjs::JS_ResolveModule(context, module) {
                ..0 => qjs::JS_EXCEPTION,
                _ => qjs::JS_EvalFunction(context, module),
            })?;
            self.settle_promises()?;
            match qjs::JS_PromiseState(context, promise.raw()) {
                qjs::JSPromiseStateEnum_JS_PROMISE_FULFILLED => Ok(()),
                _ => Err(Stop::Unfit("the script awaits something that never comes".into())),
            }
        }
    }

    /// Calls the entry of that `name`.
    pub fn enter<'a>(
        &'a self,
        name: &str,
        arguments: impl IntoIterator<Item = Result<Value<'a>, Stop>>,
    ) -> Result<Value<'a>, Stop> {
        // SAFETY: the engine holds a reference to its entries for good.
        let entry = unsafe { Value::share(self, self.entries.get()) }.get(name)?;
        let mut all = ArrayVec::<_, MAX_ARGUMENTS>::new();
        for argument in arguments {
            all.push(argument?);
        }
        entry.call(&all)
    }

    /// Runs all that waits for promises. One that was rejected, with nothing to catch that, throws.
    pub fn settle_promises(&self) -> Result<(), Stop> {
        let (runtime, context) = (self.runtime.get(), self.context());
        // SAFETY: the engine is whole for as long as its guards return.
        unsafe {
            while self.may_go_on() && qjs::JS_IsJobPending(runtime) {
                let run = || qjs::JS_ExecutePendingJob(runtime, &mut ptr::null_mut());
                self.budget.watchdog.guard(run).filter(|&ran| ran >= 0).ok_or(Stop::Thrown)?;
            }
            if !self.may_go_on() {
                return Err(Stop::Thrown);
            }
            let Some(&first) = self.rejected.take().first() else { return Ok(()) };
            qjs::JS_Throw(context, qjs::JS_PromiseResult(context, first));
        }
        Err(Stop::Thrown)
    }

    pub fn track_rejection(&self, promise: Value<'_>, is_handled: bool) {
        let mut rejected = self.rejected.borrow_mut();
        // SAFETY: promises are objects, and the list has a reference to each.
        unsafe {
            let address = qjs::JS_VALUE_GET_PTR(promise.raw());
            let is_it = |&other: &qjs::JSValue| qjs::JS_VALUE_GET_PTR(other) == address;
            if !is_handled {
                rejected.push(promise.into_raw());
            } else if let Some(index) = rejected.iter().rposition(is_it) {
                qjs::JS_FreeValue(self.context(), rejected.remove(index));
            }
        }
    }

    /// Fails the script if it keeps more memory than it may, now that its call has returned.
    pub fn check_memory(&self) {
        let (runtime, most) = (self.runtime.get(), self.budget.limits.memory_bytes());
        if self.heap.used() > most {
            // SAFETY: the guard calls only into an engine that is whole.
            self.budget.watchdog.guard(|| unsafe { qjs::JS_RunGC(runtime) });
            if self.heap.used() > most {
                self.budget.fail(Overrun::Memory);
            }
        }
    }

    /// Measures the stack from the caller's frame.
    pub fn reset_stack(&self) {
        // SAFETY: this only sets two numbers in the runtime.
        unsafe { qjs::JS_UpdateStackTop(self.runtime.get()) };
    }

    /// Lends the script a `host` while `work` runs.
    pub fn with_host<T>(&self, host: &mut Host<'_>, work: impl FnOnce() -> T) -> T {
        struct Restore<'a>(&'a Engine, Option<NonNull<Host<'static>>>);

        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.host.set(self.1);
            }
        }

        // SAFETY: this only forgets the lifetime, and the pointer is gone again before that ends.
        let host = unsafe {
            std::mem::transmute::<NonNull<Host<'_>>, NonNull<Host<'static>>>(host.into())
        };
        let _restore = Restore(self, self.host.replace(Some(host)));
        work()
    }

    /// This is `$host(name, ...arguments)`. The arguments are copied before the host is borrowed,
    /// since a getter among them may call the host itself.
    pub fn call_host<'a>(&'a self, arguments: &[Value<'a>]) -> Result<Value<'a>, Stop> {
        self.budget.spend(HOST_CALL_STEPS);
        let (name, values) =
            arguments.split_first().ok_or_else(|| Stop::Unfit("no call is named".into()))?;
        let name = name.chars()?;
        let name = &*name.text();
        let named = |problem| Stop::Unfit(format!("{name}: {problem}"));
        let mut arguments = Args::default();
        for value in values {
            arguments.push(value.to_data().map_err(|stop| match stop {
                Stop::Unfit(problem) => named(problem),
                thrown => thrown,
            })?);
        }
        let mut host =
            self.host.take().ok_or_else(|| named("the server is not listening".into()))?;
        // SAFETY: `with_host` is still running, and taking the pointer has made this its only use.
        let call = || unsafe { host.as_mut() }(name, &mut arguments);
        let reply = panic::catch_unwind(AssertUnwindSafe(call));
        self.host.set(Some(host));
        self.budget.spend(arguments.extra_steps());
        match reply {
            Ok(reply) if self.may_go_on() => Value::of(self, &reply.map_err(named)?),
            Ok(_) => Err(Stop::Thrown),
            Err(payload) => {
                self.panic.replace(Some(format!("{name}: {}", panic_text(&*payload))));
                Err(Stop::Thrown)
            }
        }
    }

    /// Makes the `stack` of an error from QuickJS's call sites, with the lines of the source.
    pub fn prepare_stack_trace<'a>(&'a self, arguments: &[Value<'a>]) -> Result<Value<'a>, Stop> {
        let (runtime, limit) = (self.runtime.get(), self.budget.limits.stack_bytes());
        // SAFETY: the arguments are live, and the limit is only a number in the runtime.
        let read = unsafe {
            let lent = arguments.iter().map(|argument| Ok(Value::share(self, argument.raw())));
            qjs::JS_SetMaxStackSize(runtime, (limit + TRACE_STACK_BYTES) as _);
            self.is_tracing.set(true);
            let read = self.enter("callSites", lent).and_then(|sites| sites.to_data());
            self.is_tracing.set(false);
            qjs::JS_SetMaxStackSize(runtime, limit as _);
            read?
        };
        let (is_overflow, sites): (bool, Vec<Data>) = read.parse().map_err(Stop::Unfit)?;
        // How deep the stack can get depends on the build, so no script may live to tell.
        if is_overflow {
            self.budget.fail(Overrun::Stack);
        }
        let trace = self.program.as_ref().map(|program| program.trace(sites)).unwrap_or_default();
        if !self.may_go_on() {
            self.trace.borrow_mut().get_or_insert_with(|| trace.clone());
        }
        Value::text(self, &trace)
    }

    /// Has QuickJS throw for a call that has stopped, and returns what such a call returns.
    pub fn throw(&self, stop: Stop) -> qjs::JSValue {
        let (context, is_final) = (self.context(), !self.may_go_on());
        let message = match stop {
            Stop::Unfit(problem) => problem,
            Stop::Thrown if is_final => "the script has been stopped".into(),
            Stop::Thrown => return qjs::JS_EXCEPTION,
        };
        let message = CString::new(message.replace('\0', " ")).expect("it has no zero");
        let text = message.as_ptr();
        // SAFETY: the format takes one C string. Making the error runs `callSites`, hence the guard.
        self.budget.watchdog.guard(|| unsafe {
            qjs::JS_ThrowTypeError(context, c"%s".as_ptr(), text);
            if is_final {
                let error = qjs::JS_GetException(context);
                qjs::JS_SetUncatchableError(context, error);
                qjs::JS_Throw(context, error);
            }
        });
        qjs::JS_EXCEPTION
    }

    /// Takes what was thrown, unless the engine is abandoned.
    pub fn take_exception(&self) -> Result<Value<'_>, Stop> {
        let context = self.context();
        // SAFETY: this returns a new reference, or a marker that counts as undefined.
        unsafe {
            Value::guarded(self, || match qjs::JS_HasException(context) {
                true => qjs::JS_GetException(context),
                false => qjs::JS_UNDEFINED,
            })
        }
    }
}
