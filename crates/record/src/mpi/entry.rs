//! The exported symbols, one pair for each row of the function table, and the way from them to
//! what the row says to do.

use weft_format::Severity;
use weft_mpi::{Action, Arguments, FUNCTIONS, Function, MAX_ARGUMENTS, Param, index, invoke};

use super::call::{self, Call};
use super::caller::{self, Caller};
use super::quick::Own;
use super::{
    binding, collectives, comm_calls, completion, datatypes, files, lifecycle, messages, one_sided,
    variables,
};
use crate::core::arch::{Smuggled, entry_stub};
use crate::core::{definitions, shielded, symbols, thread};

/// In place of a function's index, for the handlers that all the rarer functions share.
const SHARED: usize = usize::MAX;

/// A handler for each number of arguments, since one may not touch stack that it was not given.
macro_rules! handlers {
    ($($arity:tt $handler:ident($($argument:ident)*);)*) => {
        $(#[inline(never)]
        extern "C-unwind" fn $handler<const OWN: usize, const FIRST: bool>(
            $($argument: usize,)* address: Smuggled, stack: Smuggled, frame: Smuggled, tag: Smuggled,
        ) -> usize {
            let given: [usize; $arity] = [$($argument),*];
            let arguments = || std::array::from_fn(|at| given.get(at).copied().unwrap_or(0));
            if const { OWN == SHARED } {
                handle_any(&arguments(), Caller::new(address, stack, frame), tag.get())
            } else if FIRST {
                let otherwise = || $handler::<OWN, false>($($argument,)* address, stack, frame, tag);
                let site = caller::above_binding(OWN, Caller::new(address, stack, frame));
                // SAFETY: these are the program's arguments to this function.
                unsafe { Own::<OWN>(arguments()).attempt(site, None) }.unwrap_or_else(otherwise)
            } else {
                let otherwise = || $handler::<SHARED, false>($($argument,)* address, stack, frame, tag);
                let Some((region, site)) = caller::known_region(OWN, Caller::new(address, stack, frame)) else {
                    return otherwise();
                };
                // SAFETY: as above.
                unsafe { Own::<OWN>(arguments()).attempt(site, Some(region)) }.unwrap_or_else(otherwise)
            }
        })*

        macro_rules! stub {
            $(($symbol:ident $arity $own:tt $tag:expr) => {
                entry_stub!($symbol => $handler::<$own, { $own != SHARED }>, $tag);
            };)*
        }
    };
}

handlers! {
    0 with_0();
    1 with_1(a);
    2 with_2(a b);
    3 with_3(a b c);
    4 with_4(a b c d);
    5 with_5(a b c d e);
    6 with_6(a b c d e f);
    7 with_7(a b c d e f g);
    8 with_8(a b c d e f g h);
    9 with_9(a b c d e f g h i);
    10 with_10(a b c d e f g h i j);
    11 with_11(a b c d e f g h i j k);
    12 with_12(a b c d e f g h i j k l);
    13 with_13(a b c d e f g h i j k l m);
}

/// A stub's tag is twice the function's index, plus 1 under the name that a layer may have too.
macro_rules! wrap {
    ($index:tt $name:ident $profiling_name:ident clock $arity:tt) => {
        entry_stub!($name => clock, 2 * $index + 1);
        entry_stub!($profiling_name => clock, 2 * $index);
    };
    ($index:tt $name:ident $profiling_name:ident own $arity:tt) => {
        stub!($name $arity $index 2 * $index + 1);
        stub!($profiling_name $arity $index 2 * $index);
    };
    ($index:tt $name:ident $profiling_name:ident shared $arity:tt) => {
        stub!($name $arity SHARED 2 * $index + 1);
        stub!($profiling_name $arity SHARED 2 * $index);
    };
}

weft_mpi::for_each_function!(wrap);

#[inline(never)]
fn handle_any(arguments: &Arguments, caller: Caller, tag: usize) -> usize {
    let (index, function) = (tag / 2, &FUNCTIONS[tag / 2]);
    // SAFETY: the arguments go on as the program gave them, to a function of the same name.
    let pass_to = |address| unsafe { invoke(address, MAX_ARGUMENTS, arguments) };
    let binding = binding::get();
    if let Some(layer) =
        binding.map(|b| b.layers[index]).filter(|&layer| layer != 0 && tag % 2 == 1)
    {
        let _outer = LayerCaller::set(Some(caller));
        return pass_to(layer);
    }
    let Some(binding) = binding.filter(|binding| binding.targets[index] != 0) else {
        return target_outside(function).map_or_else(|| answer_alone(index, arguments), pass_to);
    };
    let target = binding.targets[index];
    if !binding.recording {
        return pass_to(target);
    }

    let layer = binding.any_layer.then(|| LayerCaller::set(None));
    let region = caller::region(binding, index, caller, layer.as_ref().and_then(|layer| layer.0));
    let library = binding.library.as_ref().filter(|library| library.functions[index] != 0);
    match (library, region) {
        (Some(library), Some(region)) => {
            let mut own = *arguments;
            // SAFETY: these are the program's arguments to this function.
            let call = &mut unsafe { Call::new(library, index, function, &mut own, region) };
            let timed = function.action != Action::Query;
            variables::sample_if_due(timed);
            let result = act(call);
            variables::sample_if_due(timed);
            result
        }
        // A binding may free a datatype that it made for a call which was recorded.
        (Some(library), None) if function.action == Action::FreeType => {
            let place = function.place(Param::Old).unwrap_or(0);
            // SAFETY: the argument is the address of the datatype.
            unsafe { datatypes::freeing(library, arguments[place], || pass_to(target)) }
        }
        (Some(library), None) if function.action == Action::FreeComm => {
            let (mut own, none) = (*arguments, Default::default());
            // SAFETY: these are the program's arguments to this function.
            comm_calls::free_unrecorded(&unsafe {
                Call::new(library, index, function, &mut own, none)
            })
        }
        (None, Some(region)) => call::timed(region, |_| {}, || pass_to(target), |_, _| {}),
        (_, None) => pass_to(target),
    }
}

fn act(call: &mut Call) -> usize {
    match call.function.action {
        Action::Plain => call.start([None; 2]),
        Action::Query | Action::Clock => {
            thread::with(|thread| thread.tally(call.region));
            call.invoke()
        }
        Action::Init => lifecycle::init(call),
        Action::Finalize => lifecycle::finalize(call),
        Action::SessionInit => lifecycle::session_init(call),
        Action::SessionFinalize => lifecycle::session_finalize(call),
        Action::Abort => lifecycle::abort(call),
        Action::Pcontrol => lifecycle::control(call),
        Action::Message => messages::message(call),
        Action::Probe => messages::probe(call),
        Action::Start => completion::start(call),
        Action::Complete | Action::TestSome => completion::complete(call),
        Action::Peek => completion::peek(call),
        Action::Cancel => completion::cancel(call),
        Action::RequestFree => completion::free(call),
        Action::Collective(op) => call.start([collectives::describe(call, op), None]),
        Action::CopyComm | Action::DeriveComm | Action::GroupComm | Action::LinkComm => {
            comm_calls::create(call)
        }
        Action::FreeComm => comm_calls::free(call),
        Action::SetName => comm_calls::set_name(call),
        // SAFETY: the argument is the address of the datatype.
        Action::FreeType => unsafe {
            datatypes::freeing(call.library, call.word(Param::Old), || call.start([None; 2]))
        },
        Action::Rma(op) => call.start([one_sided::describe(call, op), None]),
        Action::RmaSync(op) => one_sided::synchronise(call, op),
        Action::Io(op) => files::transfer(call, op, false),
        Action::CollectiveIo(op) => files::transfer(call, op, true),
    }
}

/// `MPI_Wtime` and `MPI_Wtick`, which alone return a floating-point number.
extern "C-unwind" fn clock(
    address: Smuggled,
    stack: Smuggled,
    frame: Smuggled,
    tag: Smuggled,
) -> f64 {
    let (index, public) = (tag.get() / 2, tag.get() % 2 == 1);
    let (caller, mut _layer) = (Caller::new(address, stack, frame), None);
    let target = match binding::get() {
        Some(binding) if public && binding.layers[index] != 0 => {
            _layer = Some(LayerCaller::set(Some(caller)));
            Some(binding.layers[index])
        }
        Some(binding) if binding.targets[index] != 0 => {
            if binding.recording {
                let layer = binding.any_layer.then(|| LayerCaller::set(None));
                let region =
                    caller::region(binding, index, caller, layer.and_then(|layer| layer.0));
                region.and_then(|region| thread::with(|thread| thread.tally(region)));
            }
            Some(binding.targets[index])
        }
        _ => target_outside(&FUNCTIONS[index]),
    };
    // SAFETY: the target has the same name, and so this signature.
    target.map_or(0.0, |target| unsafe {
        std::mem::transmute::<usize, extern "C-unwind" fn() -> f64>(target)()
    })
}

/// A definition that is in no MPI library, such as a stand-in for a serial build.
#[cold]
fn target_outside(function: &Function) -> Option<usize> {
    shielded(|| symbols::hidden_definition(function.name())).flatten()
}

/// Nothing defines the function: the program found it only because the recorder exports it.
#[cold]
fn answer_alone(index: usize, arguments: &Arguments) -> usize {
    if [index::MPI_Initialized, index::MPI_Finalized].contains(&index) && arguments[0] != 0 {
        // SAFETY: the argument is the address of a flag.
        unsafe { (arguments[0] as *mut i32).write(0) };
        return 0;
    }
    shielded(|| {
        let name = FUNCTIONS[index].name().to_string_lossy();
        let text =
            format!("The program called {name}, which its MPI lacks, and was given an error.");
        definitions::note(Severity::Warning, &text);
    });
    let library = binding::get().and_then(|binding| binding.library.as_ref());
    library.map_or(1, |library| library.abi.err_other as usize)
}

/// Sets who called the layer that the thread is in, and puts back what it replaced when dropped.
struct LayerCaller(Option<Caller>);

impl LayerCaller {
    fn set(caller: Option<Caller>) -> Self {
        Self(thread::with(|t| std::mem::replace(&mut t.sources.mpi.layer_caller, caller)).flatten())
    }
}

impl Drop for LayerCaller {
    fn drop(&mut self) {
        thread::with(|thread| thread.sources.mpi.layer_caller = self.0);
    }
}
