//! Regions, counters and markers for weft. Nothing needs linking: under `weft run` the calls go to
//! the recorder, and otherwise they do nothing.
//!
//! ```
//! use weft_annotations::{Counter, scope};
//!
//! let cells = Counter::<u64>::new("cells", "cells", "mesh");
//! for step in 0..3 {
//!     scope!("refine");
//!     cells.set(1000 << step);
//! }
//! ```

use std::ffi::{CString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::sync::LazyLock;

macro_rules! recorder {
    ($($function:ident: fn($($argument:ty),*) $(-> $result:ty)?,)*) => {
        struct Recorder {
            $($function: extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        static RECORDER: LazyLock<Option<Recorder>> = LazyLock::new(|| {
            Some(Recorder {
                // SAFETY: the name is a string, and `weft.h` gives the function this type.
                $($function: unsafe {
                    let name = concat!(stringify!($function), "\0").as_ptr().cast();
                    type Function = Option<extern "C" fn($($argument),*) $(-> $result)?>;
                    std::mem::transmute::<*mut c_void, Function>(libc::dlsym(libc::RTLD_DEFAULT, name))?
                },)*
            })
        });
    };
}

recorder! {
    weft_region: fn(*const c_char) -> u32,
    weft_enter: fn(u32),
    weft_leave: fn(u32),
    weft_counter: fn(*const c_char, *const c_char, *const c_char, c_int) -> u32,
    weft_set_int64: fn(u32, i64),
    weft_set_uint64: fn(u32, u64),
    weft_set_float: fn(u32, f32),
    weft_set_double: fn(u32, f64),
    weft_marker: fn(*const c_char, *const c_char),
    weft_thread_name: fn(*const c_char),
    weft_pause: fn(),
    weft_resume: fn(),
}

#[inline]
fn record<R: Default>(call: impl FnOnce(&Recorder) -> R) -> R {
    RECORDER.as_ref().map(call).unwrap_or_default()
}

/// A text ends at its first NUL.
fn c_text(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// A named part of the program. It is valid on every thread.
#[derive(Clone, Copy, Debug)]
pub struct Region(u32);

impl Region {
    /// The same name gives the same region. In a hot loop, keep it, or use [`scope!`].
    pub fn new(name: &str) -> Self {
        Self(record(|weft| (weft.weft_region)(c_text(name).as_ptr())))
    }

    /// The region lasts until the guard is dropped.
    #[inline]
    pub fn enter(self) -> Guard {
        record(|weft| (weft.weft_enter)(self.0));
        Guard(self, PhantomData)
    }
}

/// An open region. It stays on its thread, so do not hold one across an `await`.
#[must_use = "the region ends when its guard is dropped"]
pub struct Guard(Region, PhantomData<*const ()>);

impl Drop for Guard {
    #[inline]
    fn drop(&mut self) {
        record(|weft| (weft.weft_leave)(self.0.0));
    }
}

/// A region from here to the end of the block. The name is looked up the first time only.
#[macro_export]
macro_rules! scope {
    ($name:expr) => {
        let _guard = {
            static REGION: ::std::sync::OnceLock<$crate::Region> = ::std::sync::OnceLock::new();
            REGION.get_or_init(|| $crate::Region::new($name)).enter()
        };
    };
}

/// A named series of `i64`, `u64`, `f32` or `f64` values.
#[derive(Clone, Copy, Debug)]
pub struct Counter<T>(u32, PhantomData<T>);

/// A type that a [`Counter`] can have.
pub trait CounterValue: Copy {
    #[doc(hidden)]
    const TYPE: c_int;
    #[doc(hidden)]
    fn record(self, counter: u32);
}

macro_rules! counter_values {
    ($($type:ty: $number:literal $setter:ident,)*) => {$(
        impl CounterValue for $type {
            const TYPE: c_int = $number;

            #[inline]
            fn record(self, counter: u32) {
                record(|weft| (weft.$setter)(counter, self));
            }
        }
    )*};
}

counter_values! {
    i64: 0 weft_set_int64,
    u64: 1 weft_set_uint64,
    f32: 2 weft_set_float,
    f64: 3 weft_set_double,
}

impl<T: CounterValue> Counter<T> {
    pub fn new(name: &str, unit: &str, group: &str) -> Self {
        let id = record(|weft| {
            let [name, unit, group] = [name, unit, group].map(c_text);
            (weft.weft_counter)(name.as_ptr(), unit.as_ptr(), group.as_ptr(), T::TYPE)
        });
        Self(id, PhantomData)
    }

    /// Records the value now, exactly.
    #[inline]
    pub fn set(self, value: T) {
        value.record(self.0);
    }
}

/// Marks this moment on the calling thread.
pub fn marker(name: &str, text: &str) {
    record(|weft| (weft.weft_marker)(c_text(name).as_ptr(), c_text(text).as_ptr()));
}

/// Names the calling thread.
pub fn thread_name(name: &str) {
    record(|weft| (weft.weft_thread_name)(c_text(name).as_ptr()));
}

/// Stops recording on all threads of the process.
pub fn pause() {
    record(|weft| (weft.weft_pause)());
}

pub fn resume() {
    record(|weft| (weft.weft_resume)());
}
