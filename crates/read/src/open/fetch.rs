//! Reads what opening a trace needs of one process's files, in a form that workers can pass on.

use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};
use weft_format::live::Owner;
use weft_format::{Definition, definition, layout};

use super::bulk::Bulk;
use crate::Error;
use crate::index::Index;
use crate::store::Store;
use crate::unfinished::{self, Presence};

#[derive(Serialize, Deserialize)]
pub(crate) struct Fetched {
    #[serde(with = "as_in_file")]
    pub definitions: Vec<Definition>,
    /// Whether some definitions are damaged, or are from a later weft.
    pub is_damaged: bool,
    pub has_unknown: bool,
    pub has_exited: bool,
    pub presence: Presence,
    /// Without the streams that are in the bulk.
    pub index: Index,
    pub has_chunks: bool,
    /// The last reading of the CPU time.
    pub cpu_ns: Option<u64>,
}

/// `name` is the path of its definitions within the trace.
pub(crate) fn fetch(store: &Store, name: &Path) -> Result<(Fetched, Bulk), Error> {
    let (path, events) = (&store.path.join(name), name.with_extension(layout::EVENTS_EXTENSION));
    let read_definitions = || match store.read(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(definition::Parsed::default()),
        bytes => bytes.map(|bytes| definition::parse(&bytes)).map_err(Error::io(path)),
    };
    // An exit counts only if it came before the chunks were listed, while a running process's
    // definitions must be read after them, to cover all their events.
    let mut parsed = read_definitions()?;
    let has_exited = parsed.definitions.iter().rev().any(|d| matches!(d, Definition::Exit(_)));
    let (live, presence) = match &parsed.definitions[..] {
        _ if has_exited => Ok(Default::default()),
        _ if let Some(pack) = &store.pack => pack.unfinished(name).map(|(chunks, stranded)| {
            (chunks, stranded.map_or(Presence::Gone, Presence::Stranded))
        }),
        [Definition::Process(process), rest @ ..] => {
            unfinished::find(path, Owner::new(path, process, rest).as_ref())
        }
        _ => unfinished::find(path, None),
    }
    .map_err(Error::io(path))?;
    let mut index =
        Index::read(live, store, &events).map_err(Error::io(&store.path.join(events)))?;
    if !has_exited {
        parsed = read_definitions()?;
    }
    let (is_damaged, has_unknown) = (parsed.damaged_bytes > 0, parsed.unknown > 0);
    let (mut definitions, has_chunks) = (parsed.definitions, !index.streams.is_empty());
    let bulk = Bulk::take(&mut index.streams, &mut definitions);
    let cpu_ns = bulk.definitions.iter().rev().find_map(|definition| match definition {
        Definition::Usage(usage) => Some(usage.cpu_ns),
        _ => None,
    });
    let fetched = Fetched {
        definitions,
        is_damaged,
        has_unknown,
        has_exited,
        presence,
        index,
        has_chunks,
        cpu_ns,
    };
    Ok((fetched, bulk))
}

pub(super) mod as_in_file {
    use serde::{Deserialize, Deserializer, Serializer};
    use serde_bytes::ByteBuf;
    use weft_format::{Definition, definition};

    pub fn serialize<S: Serializer>(all: &[Definition], serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        all.iter().for_each(|definition| definition.put(&mut bytes));
        serializer.serialize_bytes(&bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Definition>, D::Error> {
        Ok(definition::parse(&ByteBuf::deserialize(input)?).definitions)
    }
}
