//! The functions of `Math` whose results differ between systems' C libraries. These come from the
//! crate `libm`, which gives the same bits everywhere.

use std::ffi::CStr;

type Unary = extern "C" fn(f64) -> f64;
type Binary = extern "C" fn(f64, f64) -> f64;

macro_rules! unary {
    ($($name:literal $function:ident),*) => {[$({
        extern "C" fn call(x: f64) -> f64 {
            libm::$function(x)
        }
        ($name, call)
    }),*]};
}

pub const UNARY: [(&CStr, Unary); 19] = unary![
    c"sin" sin, c"cos" cos, c"tan" tan, c"asin" asin, c"acos" acos, c"atan" atan,
    c"sinh" sinh, c"cosh" cosh, c"tanh" tanh, c"asinh" asinh, c"acosh" acosh, c"atanh" atanh,
    c"exp" exp, c"expm1" expm1, c"log" log, c"log1p" log1p, c"log2" log2, c"log10" log10,
    c"cbrt" cbrt
];

/// The runtime's `globals.ts` builds the whole of `Math.pow` and `Math.hypot` on these.
pub const BINARY: [(&CStr, Binary); 3] = [(c"atan2", atan2), (c"hypot", hypot), (c"pow", pow)];

extern "C" fn atan2(y: f64, x: f64) -> f64 {
    libm::atan2(y, x)
}

extern "C" fn hypot(x: f64, y: f64) -> f64 {
    libm::hypot(x, y)
}

/// JavaScript departs from C where the base is 1 or -1.
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { libm::pow(base, exponent) }
}
