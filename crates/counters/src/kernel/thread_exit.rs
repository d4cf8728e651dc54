//! Calls a function as a thread ends. Unlike a thread-local's destructor, `exit` does not run it.

use std::ffi::c_void;
use std::sync::OnceLock;

pub struct AtThreadExit {
    key: OnceLock<Option<libc::pthread_key_t>>,
    call: extern "C" fn(*mut c_void),
}

impl AtThreadExit {
    pub const fn new(call: extern "C" fn(*mut c_void)) -> Self {
        Self { key: OnceLock::new(), call }
    }

    /// Early keys are best, as setting one of the first 32 allocates nothing.
    pub fn key(&self) -> Option<libc::pthread_key_t> {
        let create = || {
            let mut key = 0;
            // SAFETY: `key` is valid to write, and the destructor is never unloaded.
            (unsafe { libc::pthread_key_create(&mut key, Some(self.call as _)) } == 0)
                .then_some(key)
        };
        *self.key.get_or_init(create)
    }

    /// Asks for one call on this thread, with an argument other than 0. `None` if the program has
    /// used up all keys.
    pub fn ask(&self, argument: usize) -> Option<()> {
        // SAFETY: the key is valid, and its value is only ever used as a number.
        unsafe { libc::pthread_setspecific(self.key()?, argument as *const c_void) };
        Some(())
    }
}
