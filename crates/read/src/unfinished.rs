//! Finds the unfinished chunks of a process that has not exited, and whether it still runs. They
//! may be in the trace, on a node's own storage, or in that node's snapshot.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use weft_format::live::{self, Node, Owner, Unfinished};
use weft_format::{layout, snapshot};

pub(crate) static HERE: LazyLock<Node> = LazyLock::new(Node::here);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Presence {
    #[default]
    Gone,
    /// Gone, and its last events are in this directory of its node.
    Stranded(String),
    Here,
    /// Running on another node, as of this reading of that node's monotonic clock.
    Elsewhere(u64),
}

impl Presence {
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Here | Self::Elsewhere(_))
    }
}

/// `path` is that of the process's definitions. Of two like chunks, the newer comes later.
pub(crate) fn find(path: &Path, owner: Option<&Owner>) -> io::Result<(Vec<Unfinished>, Presence)> {
    let in_trace = || live::read_beside(path);
    let (Some(owner), Some(trace)) = (owner, path.ancestors().nth(3)) else {
        return Ok((in_trace()?.unwrap_or_default(), Presence::Gone));
    };
    let runs_here = owner.is_running(&HERE);
    let name = path.file_stem().unwrap_or_default().as_bytes();
    let published = layout::snapshot(trace, &owner.node.host, owner.node.pid_namespace);
    let mut chunks = Vec::new();
    if let Some(published) = snapshot::Reader::open(&published)
        && let Some(found) = published.chunks(name)
    {
        // Reading a file that another node has mapped may stall the program, and show it torn.
        if runs_here.is_none() && is_current(trace, &published) {
            return Ok((found, Presence::Elsewhere(published.head.monotonic_ns)));
        }
        chunks = found;
    }

    // A file is in the trace before it goes from the node, so this order misses none.
    let local = owner.buffers.path();
    let on_node = local.as_ref().filter(|_| owner.node.host == HERE.host);
    let own =
        on_node.and_then(|path| live::read(path).ok()).map_or_else(in_trace, |c| Ok(Some(c)))?;
    let presence = match (runs_here, &own, local) {
        (Some(true), ..) => Presence::Here,
        (_, None, Some(_)) => Presence::Stranded(owner.buffers.directory.to_string()),
        _ => Presence::Gone,
    };
    chunks.extend(own.unwrap_or_default());
    Ok((chunks, presence))
}

/// False if the node has failed to answer a request, or to publish unasked.
fn is_current(trace: &Path, published: &snapshot::Reader) -> bool {
    let request = snapshot::request(trace);
    let waited = Duration::from_nanos(snapshot::unix_ns().saturating_sub(request));
    !published.is_outdated() && (published.head.request >= request || waited < snapshot::PATIENCE)
}
