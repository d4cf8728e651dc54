//! OpenMP. `ompt` listens to runtimes that have the tool interface, `gomp` wraps the entry points
//! of GCC's, and both write the same events through `frames`, `teams`, `tasks` and `locks`.

mod constructs;
mod frames;
mod gomp;
mod locks;
mod ompt;
mod tasks;
mod teams;

pub use frames::PerThread;

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

extern "C" fn on_load() {
    crate::core::shielded(|| {
        gomp::on_load();
        ompt::on_load();
    });
}
