//! Writes an archive.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::{fs, io};

use super::{Def, Handle, Library, Record, Typed, c_path, c_text};

/// The least that the library takes. It clears a whole chunk for each location.
const EVENT_CHUNK_BYTES: u64 = 1 << 18;

#[repr(C)]
pub(super) struct FlushCallbacks {
    before: extern "C" fn(Handle, u8, u64, Handle, bool) -> u8,
    /// Without this, flushes leave no records.
    after: Option<extern "C" fn(Handle, u8, u64) -> u64>,
}

type Chunk = Option<Box<Vec<u8>>>;

#[repr(C)]
pub(super) struct MemoryCallbacks {
    allocate: extern "C" fn(Handle, u8, u64, &mut Chunk, u64) -> *mut u8,
    free_all: extern "C" fn(Handle, u8, u64, &mut Chunk, bool),
}

extern "C" fn always_flush(_: Handle, _: u8, _: u64, _: Handle, _: bool) -> u8 {
    1
}

/// Gives each writer one chunk, where the library would take 128 MiB before it wrote any.
extern "C" fn allocate(_: Handle, _: u8, _: u64, chunk: &mut Chunk, bytes: u64) -> *mut u8 {
    match chunk {
        Some(_) => null_mut(),
        None => chunk.insert(Box::new(vec![0; bytes as usize])).as_mut_ptr(),
    }
}

extern "C" fn free_all(_: Handle, _: u8, _: u64, chunk: &mut Chunk, _: bool) {
    *chunk = None;
}

static FLUSH: FlushCallbacks = FlushCallbacks { before: always_flush, after: None };
static MEMORY: MemoryCallbacks = MemoryCallbacks { allocate, free_all };

/// The library searches all locations of a handle for each new one. So many share a handle.
const LOCATIONS_EACH: usize = 1024;

/// One that is not finished is left open: closing it would only write more.
pub struct Archive {
    library: &'static Library,
    handle: Handle,
    folder: PathBuf,
    name: String,
    definition_chunk_bytes: u64,
    /// Further handles of the same archive, as the ranks of a parallel writer have.
    others: RefCell<Vec<Handle>>,
    locations: Cell<usize>,
}

pub struct EventWriter<'a> {
    library: &'static Library,
    handle: Handle,
    attributes: Handle,
    location: u64,
    /// The archive's handle that has the location.
    owner: Handle,
    archive: PhantomData<&'a Archive>,
}

impl Archive {
    pub fn create(
        library: &'static Library,
        folder: &Path,
        name: &str,
        locations: usize,
    ) -> io::Result<Self> {
        let mut archive = Self {
            library,
            handle: null_mut(),
            folder: folder.into(),
            name: name.into(),
            // A group of all locations must fit in one chunk.
            definition_chunk_bytes: (locations as u64 * 10 + 4096)
                .next_power_of_two()
                .clamp(1 << 18, 1 << 24),
            others: RefCell::default(),
            locations: Cell::new(0),
        };
        archive.handle = archive.open()?;
        Ok(archive)
    }

    fn open(&self) -> io::Result<Handle> {
        const WRITE: u8 = 0;
        const POSIX: u8 = 1;
        const UNCOMPRESSED: u8 = 1;
        let (library, call) = (self.library, &self.library.call);
        let (folder, name) = (c_path(&self.folder)?, c_text(&self.name));
        let creator = c_text(concat!("weft ", env!("CARGO_PKG_VERSION")));
        // SAFETY: the strings outlive the calls, and the callbacks are static.
        unsafe {
            let (folder, name) = (folder.as_ptr(), name.as_ptr());
            let handle = (call.Archive_Open)(
                folder,
                name,
                WRITE,
                EVENT_CHUNK_BYTES,
                self.definition_chunk_bytes,
                POSIX,
                UNCOMPRESSED,
            );
            let handle = library.opened(handle)?;
            library.check((call.Archive_SetFlushCallbacks)(handle, &FLUSH, null_mut()))?;
            library.check((call.Archive_SetMemoryCallbacks)(handle, &MEMORY, null_mut()))?;
            library.check((call.Archive_SetSerialCollectiveCallbacks)(handle))?;
            library.check((call.Archive_SetCreator)(handle, creator.as_ptr()))?;
            library.check((call.Archive_OpenEvtFiles)(handle))?;
            library.check((call.Archive_OpenDefFiles)(handle))?;
            Ok(handle)
        }
    }

    fn owner_of_next_location(&self) -> io::Result<Handle> {
        let (known, mut others) = (self.locations.get(), self.others.borrow_mut());
        self.locations.set(known + 1);
        if known / LOCATIONS_EACH > others.len() {
            // Each handle insists on making the folder of the events itself.
            let events = self.folder.join(&self.name);
            let aside = events.with_extension("aside");
            fs::rename(&events, &aside)?;
            others.push(self.open()?);
            fs::remove_dir(&events)?;
            fs::rename(&aside, &events)?;
        }
        Ok(others.last().copied().unwrap_or(self.handle))
    }

    pub fn set_property(&self, name: &str, value: bool) -> io::Result<()> {
        let set = self.library.call.Archive_SetBoolProperty;
        // SAFETY: the archive is open, and the name outlives the call.
        self.library.check(unsafe { set(self.handle, c_text(name).as_ptr(), value, true) })
    }

    /// Each location may have one writer, once.
    pub fn events(&self, location: u64) -> io::Result<EventWriter<'_>> {
        let (library, call) = (self.library, &self.library.call);
        let owner = self.owner_of_next_location()?;
        // SAFETY: the archive is open.
        let (handle, attributes) =
            unsafe { ((call.Archive_GetEvtWriter)(owner, location), (call.AttributeList_New)()) };
        let (handle, attributes) = (library.opened(handle)?, library.opened(attributes)?);
        Ok(EventWriter { library, handle, attributes, location, owner, archive: PhantomData })
    }

    /// Also writes the location's own definitions: none, but readers expect the file.
    pub fn close_events(&self, writer: EventWriter) -> io::Result<()> {
        let (library, call) = (self.library, &self.library.call);
        // SAFETY: the archive and the writer are open, and the writer is not used again.
        unsafe {
            (call.AttributeList_Delete)(writer.attributes);
            library.check((call.Archive_CloseEvtWriter)(writer.owner, writer.handle))?;
            let own = library.opened((call.Archive_GetDefWriter)(writer.owner, writer.location))?;
            library.check((call.Archive_CloseDefWriter)(writer.owner, own))
        }
    }

    fn markers(&self) -> io::Result<Handle> {
        // SAFETY: the archive is open. It has one marker writer, which it closes itself.
        self.library.opened(unsafe { (self.library.call.Archive_GetMarkerWriter)(self.handle) })
    }

    pub fn define_marker(&self, id: u32, category: &str, severity: u8) -> io::Result<()> {
        let (define, category) = (self.library.call.MarkerWriter_WriteDefMarker, c_text(category));
        // SAFETY: the writer is open, and the strings outlive the call.
        let status =
            unsafe { define(self.markers()?, id, c"weft".as_ptr(), category.as_ptr(), severity) };
        self.library.check(status)
    }

    pub fn mark(&self, id: u32, location: u64, time: u64, text: &str) -> io::Result<()> {
        const OF_LOCATION: u8 = 1;
        let (write, text) = (self.library.call.MarkerWriter_WriteMarker, c_text(text));
        // SAFETY: the writer is open, and the text outlives the call.
        let status =
            unsafe { write(self.markers()?, time, 0, id, OF_LOCATION, location, text.as_ptr()) };
        self.library.check(status)
    }

    pub fn finish(self, definitions: impl Iterator<Item = Def>) -> io::Result<()> {
        let (library, call) = (self.library, &self.library.call);
        // SAFETY: the archive is open until the last call. Lists are passed with their lengths.
        unsafe {
            let others = self.others.take();
            for &handle in others.iter().chain([&self.handle]) {
                library.check((call.Archive_CloseEvtFiles)(handle))?;
                library.check((call.Archive_CloseDefFiles)(handle))?;
            }
            // The first handle then writes the anchor and the definitions over theirs.
            others
                .into_iter()
                .try_for_each(|handle| library.check((call.Archive_Close)(handle)))?;
            let to = library.opened((call.Archive_GetGlobalDefWriter)(self.handle))?;
            for definition in definitions {
                library.check(match definition {
                    Def::String { id, text } => {
                        (call.GlobalDefWriter_WriteString)(to, id, c_text(&text).as_ptr())
                    }
                    Def::Group { id, name, kind, paradigm, flags, members } => {
                        let (write, size) = (call.GlobalDefWriter_WriteGroup, members.len() as u32);
                        write(to, id, name, kind, paradigm, flags, size, members.as_ptr())
                    }
                    Def::MetricClass { id, members, occurrence, recorder } => {
                        let write = call.GlobalDefWriter_WriteMetricClass;
                        write(to, id, members.len() as u8, members.as_ptr(), occurrence, recorder)
                    }
                    Def::IoParadigm { id, name, class } => {
                        let (write, none) = (call.GlobalDefWriter_WriteIoParadigm, null_mut());
                        write(to, id, name, name, class, 0, 0, none, none, none)
                    }
                    _ => library.definitions.write(to, &definition),
                })?;
            }
            library.check((call.Archive_Close)(self.handle))
        }
    }
}

impl EventWriter<'_> {
    /// Adds an attribute to the next record.
    pub fn attribute(&mut self, id: u32, (kind, value): Typed) -> io::Result<()> {
        let add = self.library.call.AttributeList_AddAttribute;
        // SAFETY: the list lives as long as the writer.
        self.library.check(unsafe { add(self.attributes, id, kind, value) })
    }

    #[inline]
    pub fn write(&mut self, time: u64, record: &Record) -> io::Result<()> {
        let (to, attributes, call) = (self.handle, self.attributes, &self.library.call);
        // SAFETY: the writer is open. Lists are passed with their lengths.
        self.library.check(unsafe {
            match record {
                Record::Metric { metric, values } => {
                    let (kinds, bits): (Vec<u8>, Vec<u64>) = values.iter().copied().unzip();
                    let (write, count) = (call.EvtWriter_Metric, values.len() as u8);
                    write(to, attributes, time, *metric, count, kinds.as_ptr(), bits.as_ptr())
                }
                Record::ProgramBegin { words } => {
                    let (name, rest) = words.split_first().unwrap_or((&u32::MAX, &[]));
                    let write = call.EvtWriter_ProgramBegin;
                    write(to, attributes, time, *name, rest.len() as u32, rest.as_ptr())
                }
                _ => self.library.records.write((to, attributes, time), record),
            }
        })
    }
}
