//! libotf2's functions, and safe wrappers for writing and reading an archive.

mod reader;
mod tables;
mod writer;

use std::cell::RefCell;
use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

pub use self::reader::{Entry, Events, Reader};
pub use self::tables::{Def, Record};
pub use self::writer::{Archive, EventWriter};
use crate::Error;

/// Names the library, where it is not on the search path.
const VARIABLE: &str = "WEFT_LIBOTF2";
const NAMES: [&str; 3] = ["libopen-trace-format2.so.10", "libotf2.so.10", "libotf2.so"];

type Handle = *mut c_void;
type Status = c_int;
type Text = *const c_char;

/// An attribute's or a metric's type and bits.
pub type Typed = (u8, u64);

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Functions {
            fn find(library: &libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of OTF2 3's headers.
                Ok(unsafe { Self { $($name: symbol(library, stringify!($name))?,)* } })
            }
        }
    };
}

functions! {
    Error_RegisterCallback(ErrorCallback, Handle) -> Handle;
    Error_GetDescription(Status) -> Text;

    AttributeList_New() -> Handle;
    AttributeList_Delete(Handle) -> Status;
    AttributeList_AddAttribute(Handle, u32, u8, u64) -> Status;
    AttributeList_GetNumberOfElements(Handle) -> u32;
    AttributeList_GetAttributeByIndex(Handle, u32, *mut u32, *mut u8, *mut u64) -> Status;

    Archive_Open(Text, Text, u8, u64, u64, u8, u8) -> Handle;
    Archive_Close(Handle) -> Status;
    Archive_SetCreator(Handle, Text) -> Status;
    Archive_SetFlushCallbacks(Handle, *const writer::FlushCallbacks, Handle) -> Status;
    Archive_SetMemoryCallbacks(Handle, *const writer::MemoryCallbacks, Handle) -> Status;
    Archive_SetSerialCollectiveCallbacks(Handle) -> Status;
    Archive_SetBoolProperty(Handle, Text, bool, bool) -> Status;
    Archive_OpenEvtFiles(Handle) -> Status;
    Archive_CloseEvtFiles(Handle) -> Status;
    Archive_OpenDefFiles(Handle) -> Status;
    Archive_CloseDefFiles(Handle) -> Status;
    Archive_GetEvtWriter(Handle, u64) -> Handle;
    Archive_CloseEvtWriter(Handle, Handle) -> Status;
    Archive_GetDefWriter(Handle, u64) -> Handle;
    Archive_CloseDefWriter(Handle, Handle) -> Status;
    Archive_GetGlobalDefWriter(Handle) -> Handle;
    Archive_GetMarkerWriter(Handle) -> Handle;
    MarkerWriter_WriteDefMarker(Handle, u32, Text, Text, u8) -> Status;
    MarkerWriter_WriteMarker(Handle, u64, u64, u32, u8, u64, Text) -> Status;
    EvtWriter_Metric(Handle, Handle, u64, u32, u8, *const u8, *const u64) -> Status;
    EvtWriter_ProgramBegin(Handle, Handle, u64, u32, u32, *const u32) -> Status;
    GlobalDefWriter_WriteString(Handle, u32, Text) -> Status;
    GlobalDefWriter_WriteGroup(Handle, u32, u32, u8, u8, u32, u32, *const u64) -> Status;
    GlobalDefWriter_WriteMetricClass(Handle, u32, u8, *const u32, u8, u8) -> Status;
    GlobalDefWriter_WriteIoParadigm(Handle, u8, u32, u32, u8, u32, u8, Handle, Handle, Handle) -> Status;

    Reader_Open(Text) -> Handle;
    Reader_Close(Handle) -> Status;
    Reader_SetSerialCollectiveCallbacks(Handle) -> Status;
    Reader_GetNumberOfGlobalDefinitions(Handle, *mut u64) -> Status;
    Reader_GetGlobalDefReader(Handle) -> Handle;
    Reader_RegisterGlobalDefCallbacks(Handle, Handle, Handle, Handle) -> Status;
    Reader_ReadGlobalDefinitions(Handle, Handle, u64, *mut u64) -> Status;
    Reader_SelectLocation(Handle, u64) -> Status;
    Reader_OpenDefFiles(Handle) -> Status;
    Reader_OpenEvtFiles(Handle) -> Status;
    Reader_GetDefReader(Handle, u64) -> Handle;
    Reader_ReadAllLocalDefinitions(Handle, Handle, *mut u64) -> Status;
    Reader_CloseDefReader(Handle, Handle) -> Status;
    Reader_GetEvtReader(Handle, u64) -> Handle;
    Reader_RegisterEvtCallbacks(Handle, Handle, Handle, Handle) -> Status;
    Reader_ReadLocalEvents(Handle, Handle, u64, *mut u64) -> Status;
    Reader_CloseEvtReader(Handle, Handle) -> Status;
    GlobalDefReaderCallbacks_New() -> Handle;
    GlobalDefReaderCallbacks_Delete(Handle);
    EvtReaderCallbacks_New() -> Handle;
    EvtReaderCallbacks_Delete(Handle);
}

pub struct Library {
    call: Functions,
    records: tables::RecordWriters,
    definitions: tables::DefWriters,
    /// Never unloaded, so the functions stay valid.
    handle: libloading::Library,
}

/// # Safety
/// `T` must be the type of the function `OTF2_{name}`.
unsafe fn symbol<T: Copy>(
    library: &libloading::Library,
    name: &str,
) -> Result<T, libloading::Error> {
    // SAFETY: the caller vouches for the type.
    Ok(*unsafe { library.get::<T>(format!("OTF2_{name}").as_bytes()) }?)
}

impl Library {
    pub fn get() -> Result<&'static Self, Error> {
        static LIBRARY: OnceLock<Result<Library, String>> = OnceLock::new();
        let loaded = LIBRARY.get_or_init(|| {
            let given = std::env::var_os(VARIABLE).filter(|name| !name.is_empty());
            let names = given.map_or(NAMES.map(OsString::from).into(), |name| vec![name]);
            // SAFETY: libotf2 has no initialisers with conditions.
            let open = |name| unsafe { libloading::Library::new(name) };
            let handle = names.into_iter().map(open).reduce(|a, b| a.or_else(|why| b.or(Err(why))));
            let handle = handle.expect("there is a name").map_err(|why| why.to_string())?;
            Self::find(handle).map_err(|why| format!("{why}, so it is no libotf2 of version 3"))
        });
        loaded.as_ref().map_err(|why| Error::NoOtf2(why.clone()))
    }

    fn find(handle: libloading::Library) -> Result<Self, libloading::Error> {
        let call = Functions::find(&handle)?;
        // SAFETY: the callback has the right type, and needs no data.
        unsafe { (call.Error_RegisterCallback)(note_error, std::ptr::null_mut()) };
        let records = tables::RecordWriters::find(&handle)?;
        Ok(Self { call, records, definitions: tables::DefWriters::find(&handle)?, handle })
    }

    /// Fails with the first error since the last check. Some are only reported, not returned.
    #[inline]
    fn check(&self, status: Status) -> io::Result<()> {
        let first = FIRST_ERROR.with_borrow_mut(Option::take);
        if status == 0 && first.is_none() { Ok(()) } else { Err(self.explain(status, first)) }
    }

    #[cold]
    fn explain(&self, status: Status, first: Option<(Status, String)>) -> io::Error {
        let (status, detail) = first.unwrap_or((status, String::new()));
        // SAFETY: it returns a static string for any number.
        let what = unsafe { CStr::from_ptr((self.call.Error_GetDescription)(status)) };
        let what = what.to_string_lossy();
        // A file's name is given already, and better.
        let says_more = !detail.is_empty() && !detail.contains('/');
        io::Error::other(if says_more { format!("{what} ({detail})") } else { what.into() })
    }

    fn opened(&self, handle: Handle) -> io::Result<Handle> {
        self.check(handle.is_null().into()).map(|()| handle)
    }
}

thread_local! {
    static FIRST_ERROR: RefCell<Option<(Status, String)>> = const { RefCell::new(None) };
}

/// A `va_list` is passed as a pointer on both x86-64 and aarch64.
type ErrorCallback = unsafe extern "C" fn(Handle, Text, u64, Text, Status, Text, Handle) -> Status;

unsafe extern "C" {
    fn vsnprintf(buffer: *mut u8, size: usize, format: Text, arguments: Handle) -> c_int;
}

/// Keeps what the library would print. Statuses below zero are warnings.
unsafe extern "C" fn note_error(
    _: Handle,
    _: Text,
    _: u64,
    _: Text,
    status: Status,
    format: Text,
    arguments: Handle,
) -> Status {
    let mut buffer = [0; 256];
    if !format.is_null() {
        // SAFETY: the library passes a format with its arguments, and the size is the buffer's.
        unsafe { vsnprintf(buffer.as_mut_ptr(), buffer.len(), format, arguments) };
    }
    let detail = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy();
    if status > 0 {
        FIRST_ERROR.with_borrow_mut(|first| _ = first.get_or_insert((status, detail.into())));
    }
    status
}

fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("no NUL is left")
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
