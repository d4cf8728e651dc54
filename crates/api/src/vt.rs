//! VampirTrace's user API, outside `weft run`.

#[path = "../../record/src/user/vt/exports.rs"]
mod exports;

/// Nothing is recorded, but ids and `VT_IS_ON` behave as they do under `weft run`.
mod calls {
    use std::cell::Cell;
    use std::collections::BTreeMap;
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::sync::{Mutex, PoisonError};

    type Text<'a> = Option<&'a [u8]>;

    thread_local!(static IS_ON: Cell<bool> = const { Cell::new(true) });

    fn new_id() -> u32 {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        COUNT.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn define_region(name: Text, group: Text, file: Text, line: i32) -> u32 {
        type Key = ([Vec<u8>; 3], i32);
        static IDS: Mutex<BTreeMap<Key, u32>> = Mutex::new(BTreeMap::new());
        let key = ([name, group, file].map(|text| text.unwrap_or_default().to_vec()), line);
        *IDS.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert_with(new_id)
    }

    pub fn set_on(on: bool) {
        IS_ON.set(on);
    }

    pub fn is_on() -> bool {
        IS_ON.get()
    }

    #[inline(always)]
    pub fn start<'a>(_: Text, _: impl FnOnce() -> Text<'a>, _: i32) {}

    macro_rules! idle {
        ($($function:ident($($type:ty),*) $(-> $result:ty = $value:expr)?;)*) => {$(
            #[inline(always)]
            pub fn $function($(_: $type),*) $(-> $result)? { $($value)? }
        )*};
    }

    idle! {
        define_group(Text) -> u32 = new_id();
        define_counter(Text, Text, i32, u32) -> u32 = new_id();
        define_marker(Text, i32) -> u32 = new_id();
        define_comm(Text) -> u32 = new_id();
        set_signed(u32, i64);
        set_unsigned(u32, u64);
        set_float(u32, f32);
        set_double(u32, f64);
        end(Text);
        start_numbered(u32);
        end_numbered(u32);
        describe(Text);
        comment(Text);
        mark(u32, Text);
        flush();
        synchronise();
        rewind();
        send(u32, u32, u32);
        receive(u32, u32, u32);
    }
}
