//! MPI's tool interface: control variables, performance variables, categories and enumerations.

mod names;
mod variable;

use std::collections::BTreeSet;
use std::ffi::CString;

pub use self::names::{matches, near_matches};
use self::variable::bytes_of;
pub use self::variable::{Element, Enumeration, Number, Value, Variable};
use crate::library::text;
use crate::{Handle, Library, index, out};

/// Gives the recorder the performance variables to record, separated by commas.
pub const WATCH_VARIABLE: &str = "WEFT_MPIT";
/// Gives the recorder `NAME=VALUE` for each control variable to set.
pub const SET_VARIABLE: &str = "WEFT_MPIT_SET";
pub const SET_SEPARATOR: &str = "|";

const BINDINGS: &[&str] = &[
    "none",
    "communicator",
    "datatype",
    "errhandler",
    "file",
    "group",
    "op",
    "request",
    "window",
    "message",
    "info",
    "session",
];
const CLASSES: &[&str] = &[
    "state",
    "level",
    "size",
    "percentage",
    "high_watermark",
    "low_watermark",
    "counter",
    "aggregate",
    "timer",
    "generic",
];
const SCOPES: &[&str] = &["constant", "readonly", "local", "group", "group_eq", "all", "all_eq"];

/// Open MPI gives a string's length as 2048 and may write more.
const SPARE_BYTES: usize = 1 << 16;

#[derive(Clone, Debug)]
pub struct Category {
    pub index: usize,
    pub name: String,
    pub description: String,
    /// The indices of its control variables, performance variables and categories.
    pub members: [Vec<i32>; 3],
}

/// One use of the interface. MPI counts these, so the program's own are not disturbed.
pub struct Tool<'a> {
    library: &'a Library,
    session: Option<Handle>,
}

/// A performance variable, bound to its object and started.
pub struct Watch {
    handle: Handle,
    element: Element,
    pub count: usize,
    buffer: Vec<u64>,
}

/// A buffer for a string that MPI returns, and its length in and out.
struct Returned(Vec<u8>, i32);

impl Returned {
    fn new(bytes: usize) -> Self {
        Self(vec![0; bytes + 1], bytes as i32)
    }

    fn places(&mut self) -> [usize; 2] {
        [out(&mut self.0[..]), out(&mut self.1)]
    }
}

fn word(names: &[&'static str], first: i32, value: i32) -> &'static str {
    names.get(value.wrapping_sub(first) as usize).unwrap_or(&"unknown")
}

/// Open MPI unloads the components that it does not use, yet goes on listing some of their
/// variables, which then point into nothing.
fn keep_components_loaded() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let paths: BTreeSet<_> =
        maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
    let components =
        paths.into_iter().filter(|path| path.contains("/mca_") || path.contains("/libmca_"));
    for path in components.filter_map(|path| CString::new(path).ok()) {
        // SAFETY: with `RTLD_NOLOAD` this only takes a reference to what is loaded already.
        unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    }
}

impl<'a> Tool<'a> {
    /// `None` if the library has no tool interface. `thread_level` is as for `MPI_Init_thread`.
    pub fn start(library: &'a Library, thread_level: i32) -> Option<Self> {
        // SAFETY: may be called at any time, and the result is valid to write.
        unsafe { library.call(index::MPI_T_init_thread, [thread_level as usize, out(&mut 0)]) }?;
        keep_components_loaded();
        Some(Self { library, session: None })
    }

    fn count(&self, function: usize) -> usize {
        let mut count = 0usize;
        // SAFETY: the function writes one `int`.
        unsafe { self.library.call(function, [out(&mut count)]) };
        count
    }

    pub fn control_variables(&self) -> Vec<Variable> {
        (0..self.count(index::MPI_T_cvar_get_num))
            .filter_map(|at| self.variable(at, true))
            .collect()
    }

    /// Only those that are safe to read. Open MPI goes on listing the variables of the transports
    /// that it was told not to use, and those crash.
    pub fn performance_variables(&self) -> Vec<Variable> {
        let controls = self.control_variables();
        let selection = |framework: &str| {
            let variable = controls.iter().find(|variable| variable.name == framework);
            variable
                .and_then(|variable| Some(variable.show(&self.read(variable)?)))
                .unwrap_or_default()
        };
        let (pml, mtl) = (selection("pml"), selection("mtl"));
        let may_be_in_use = |variable: &Variable| match variable.name.split('_').collect::<Vec<_>>()
            [..]
        {
            ["pml", component, ..] if component != "monitoring" => names::selects(&pml, component),
            ["mtl", component, ..] => names::selects(&pml, "cm") && names::selects(&mtl, component),
            _ => true,
        };
        let all =
            (0..self.count(index::MPI_T_pvar_get_num)).filter_map(|at| self.variable(at, false));
        all.filter(may_be_in_use).collect()
    }

    fn variable(&self, at: usize, control: bool) -> Option<Variable> {
        let (mut name, mut description) = (Returned::new(1024), Returned::new(8192));
        let ([n, nl], [d, dl]) = (name.places(), description.places());
        let (mut datatype, mut enumeration) = (0usize, 0usize);
        let [mut verbosity, mut kind, mut binding, mut read_only, mut continuous, mut atomic] =
            [0i32; 6];
        let (v, t, e) = (out(&mut verbosity), out(&mut datatype), out(&mut enumeration));
        let (k, b) = (out(&mut kind), out(&mut binding));
        let abi = &self.library.abi;
        // SAFETY: every result has a place of the right size.
        let kind = unsafe {
            if control {
                self.library.call(index::MPI_T_cvar_get_info, [at, n, nl, v, t, e, d, dl, b, k])?;
                word(SCOPES, abi.first_scope, kind)
            } else {
                let (r, c, a) = (out(&mut read_only), out(&mut continuous), out(&mut atomic));
                self.library
                    .call(index::MPI_T_pvar_get_info, [at, n, nl, v, k, t, e, d, dl, b, r, c, a])?;
                word(CLASSES, abi.first_class, kind)
            }
        };
        Some(Variable {
            index: at,
            name: text(&name.0),
            description: text(&description.0),
            element: self.element(datatype),
            enumeration: self.enumeration(enumeration),
            binding: word(BINDINGS, abi.first_binding, binding),
            kind,
            read_only: read_only != 0 || matches!(kind, "constant" | "readonly"),
            continuous: continuous != 0,
        })
    }

    fn element(&self, datatype: Handle) -> Element {
        let abi = &self.library.abi;
        let known: [(&[Handle], Element); 7] = [
            (&[abi.int, abi.int32], Element::Signed(4)),
            (&[abi.long, abi.long_long, abi.count, abi.int64], Element::Signed(8)),
            (&[abi.unsigned, abi.uint32], Element::Unsigned(4)),
            (&[abi.unsigned_long, abi.unsigned_long_long, abi.uint64], Element::Unsigned(8)),
            (&[abi.double], Element::Double),
            (&[abi.bool], Element::Bool),
            (&[abi.char], Element::Char),
        ];
        known.iter().find(|(types, _)| types.contains(&datatype)).map_or(Element::Unknown, |k| k.1)
    }

    fn enumeration(&self, handle: Handle) -> Option<Enumeration> {
        let (mut name, mut count) = (Returned::new(1024), 0usize);
        let [n, nl] = name.places();
        let handle = Some(handle).filter(|&handle| handle != 0)?;
        // SAFETY: the library gave the handle, and every result has a place.
        unsafe { self.library.call(index::MPI_T_enum_get_info, [handle, out(&mut count), n, nl]) }?;
        let item = |at| {
            let (mut name, mut value) = (Returned::new(1024), 0);
            let [n, nl] = name.places();
            // SAFETY: as above.
            unsafe {
                self.library.call(index::MPI_T_enum_get_item, [handle, at, out(&mut value), n, nl])
            }?;
            Some((value, text(&name.0)))
        };
        Some(Enumeration { name: text(&name.0), items: (0..count).filter_map(item).collect() })
    }

    pub fn categories(&self) -> Vec<Category> {
        let category = |at| {
            let (mut name, mut description) = (Returned::new(1024), Returned::new(8192));
            let ([n, nl], [d, dl]) = (name.places(), description.places());
            let mut counts = [0usize; 3];
            let [c, p, s] = counts.each_mut().map(out);
            // SAFETY: every result has a place of the right size.
            unsafe {
                self.library.call(index::MPI_T_category_get_info, [at, n, nl, d, dl, c, p, s])
            }?;
            let lists = [
                index::MPI_T_category_get_cvars,
                index::MPI_T_category_get_pvars,
                index::MPI_T_category_get_categories,
            ];
            let members = std::array::from_fn(|list| {
                let mut members = vec![-1; counts[list]];
                // SAFETY: the array has the stated length.
                unsafe {
                    self.library.call(lists[list], [at, members.len(), out(&mut members[..])])
                };
                members
            });
            Some(Category {
                index: at,
                name: text(&name.0),
                description: text(&description.0),
                members,
            })
        };
        (0..self.count(index::MPI_T_category_get_num)).filter_map(category).collect()
    }

    /// Reads or writes a control variable that is bound to no object, through a buffer for it.
    fn access(
        &self,
        variable: &Variable,
        function: usize,
        fill: &[u8],
    ) -> Option<(Vec<u64>, usize)> {
        let (mut handle, mut count) = (0usize, 0usize);
        (variable.binding == "none" && variable.element != Element::Unknown).then_some(())?;
        // SAFETY: the variable needs no object, and the buffer holds `count` elements of any type.
        unsafe {
            let arguments = [variable.index, 0, out(&mut handle), out(&mut count)];
            self.library.call(index::MPI_T_cvar_handle_alloc, arguments)?;
            let spare = if variable.element == Element::Char { SPARE_BYTES } else { 0 };
            let mut buffer = vec![0u64; count + (spare + fill.len()) / 8 + 1];
            buffer.as_mut_ptr().cast::<u8>().copy_from(fill.as_ptr(), fill.len());
            let fits = fill.is_empty() || variable.element.bytes() * count >= fill.len();
            let done =
                fits.then(|| self.library.call(function, [handle, out(&mut buffer[..])])).flatten();
            self.library.call(index::MPI_T_cvar_handle_free, [out(&mut handle)]);
            done.map(|()| (buffer, count))
        }
    }

    pub fn read(&self, variable: &Variable) -> Option<Value> {
        let (buffer, count) = self.access(variable, index::MPI_T_cvar_read, &[])?;
        Some(match variable.element {
            Element::Char => Value::Text(text(bytes_of(&buffer))),
            element => Value::Numbers(element.decode(&buffer, count).collect()),
        })
    }

    /// Sets a control variable from text. The error says why it could not.
    pub fn write(&self, variable: &Variable, value: &str) -> Result<(), String> {
        let bytes = variable.encode(value)?;
        self.access(variable, index::MPI_T_cvar_write, &bytes).map(drop).ok_or_else(|| {
            match variable.binding {
                "none" if variable.read_only => "this MPI lets only its environment set it".into(),
                "none" => "the library refused the value".into(),
                object => format!("it belongs to each {object}"),
            }
        })
    }

    /// Binds a performance variable in this tool's own session, and starts it.
    ///
    /// # Safety
    /// `object` is a valid handle of the kind that the variable binds to, and outlives the watch.
    pub unsafe fn watch(&mut self, variable: &Variable, mut object: Handle) -> Option<Watch> {
        let (mut session, mut handle, mut count) = (self.session.unwrap_or(0), 0usize, 0usize);
        // SAFETY: the caller vouches for the object, and every result has a place.
        unsafe {
            if self.session.is_none() {
                self.library.call(index::MPI_T_pvar_session_create, [out(&mut session)])?;
                self.session = Some(session);
            }
            let arguments =
                [session, variable.index, out(&mut object), out(&mut handle), out(&mut count)];
            self.library.call(index::MPI_T_pvar_handle_alloc, arguments)?;
            let watch =
                Watch { handle, element: variable.element, count, buffer: vec![0; count + 1] };
            if !variable.continuous
                && self.library.call(index::MPI_T_pvar_start, [session, handle]).is_none()
            {
                self.unwatch(watch);
                return None;
            }
            Some(watch)
        }
    }

    /// The present value of each element.
    pub fn sample<'w>(
        &self,
        watch: &'w mut Watch,
    ) -> Option<impl Iterator<Item = Number> + use<'w>> {
        let arguments = [self.session?, watch.handle, out(&mut watch.buffer[..])];
        // SAFETY: the buffer holds `count` elements of any type.
        unsafe { self.library.call(index::MPI_T_pvar_read, arguments) }?;
        Some(watch.element.decode(&watch.buffer, watch.count))
    }

    pub fn unwatch(&self, mut watch: Watch) {
        let arguments = [self.session.unwrap_or(0), out(&mut watch.handle)];
        // SAFETY: the handle is of this session, and is not used again.
        unsafe { self.library.call(index::MPI_T_pvar_handle_free, arguments) };
    }
}

impl Drop for Tool<'_> {
    fn drop(&mut self) {
        // SAFETY: the session is ours, and this ends only our own use of the interface.
        unsafe {
            if let Some(session) = &mut self.session {
                self.library.call(index::MPI_T_pvar_session_free, [out(session)]);
            }
            self.library.call(index::MPI_T_finalize, []);
        }
    }
}
