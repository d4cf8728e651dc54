//! Where the live buffers go by default.

use std::fs;
use std::path::Path;

use super::{Disks, EXT4, assert_warns, build_flood, counted};
use crate::support::{Output, Run, Sandbox, Trace, calls};

const NFS: u32 = 0x6969;
const TMPFS: u32 = 0x0102_1994;
const PLENTY_KIB: u64 = 100 << 20;

fn record(sandbox: &Sandbox, disks: Disks, options: &str, arguments: &str) -> (Output, Trace) {
    let words = Vec::from_iter(["./flood"].into_iter().chain(arguments.split(' ')));
    let (mut command, trace) = sandbox.recorder_with(options, &words);
    (disks.apply(&mut command).finish(), trace)
}

fn on(sandbox: &Sandbox, magic: u32) -> Disks {
    Disks::new(sandbox).with(&sandbox.path(""), magic, PLENTY_KIB)
}

/// The buffers that the program found among its own mappings, one for each mapping.
fn mapped(output: &Output) -> Vec<&Path> {
    output.stdout.lines().skip(1).map(Path::new).collect()
}

#[test]
fn no_file_is_mapped_on_a_network_or_copy_on_write_file_system() {
    let sandbox = Sandbox::new();
    build_flood(&sandbox);
    let is_in_trace = |magic, options| {
        let (output, trace) = record(&sandbox, on(&sandbox, magic), options, "1000 maps 1");
        let (buffer, report) = (mapped(&output)[0], trace.report());
        assert!(!buffer.exists() && report["complete"] == true && calls(&report, "step") == 1000);
        let is_in_trace = buffer.starts_with(&trace.path);
        assert_eq!(report["notes"].to_string().contains("If a node fails"), !is_in_trace);
        is_in_trace
    };
    let (lustre, gpfs, beegfs, ceph, panfs) =
        (0x0bd0_0bd0, 0x4750_4653, 0x1983_0326, 0xc3_6400, 0xaad7_aaea);
    let (cifs, fuse, nine_p, zfs, btrfs, bcachefs) =
        (0xff53_4d42, 0x6573_5546, 0x0102_1997, 0x2fc1_2fc1, 0x9123_683e, 0xca45_1a4e);
    for magic in
        [NFS, lustre, gpfs, beegfs, ceph, panfs, cifs, fuse, nine_p, zfs, btrfs, bcachefs, 1]
    {
        assert!(!is_in_trace(magic, ""), "{magic:x}");
    }
    assert!(is_in_trace(EXT4, "") && is_in_trace(TMPFS, "") && is_in_trace(NFS, "--buffers trace"));
}

#[test]
fn a_kill_loses_nothing_and_leaves_nothing_on_the_node() {
    let sandbox = Sandbox::new();
    build_flood(&sandbox);
    for options in ["", "--no-agent", "--max-size 2M"] {
        let (output, trace) = record(&sandbox, on(&sandbox, NFS), options, "1000000 maps 1 kill 1");
        assert!(!mapped(&output)[0].exists(), "{options}: {output:?}");
        assert_eq!(calls(&trace.report(), "step"), counted(&output), "{options}");
    }
}

#[test]
fn the_nodes_memory_is_left_to_the_program_when_it_is_scarce() {
    let sandbox = Sandbox::new();
    build_flood(&sandbox);
    let node = |shm_kib, others| {
        on(&sandbox, NFS).with("/dev/shm".as_ref(), TMPFS, shm_kib).with(
            "/".as_ref(),
            others,
            PLENTY_KIB,
        )
    };
    let (output, _) = record(&sandbox, node(1024, EXT4), "", "1000 maps 1");
    assert_eq!(mapped(&output)[0].parent(), Some("/tmp".as_ref()));

    for (shm_kib, buffers) in [(9216, 1..=12), (0, 0..=0)] {
        let (output, trace) = record(&sandbox, node(shm_kib, NFS), "", "1000 threads 40 maps 1");
        assert!(buffers.contains(&mapped(&output).len()), "{output:?}");
        let report = trace.report();
        assert_eq!(calls(&report, "step"), counted(&output));
        assert_warns(&report, "lost if the program is killed");
    }
}

#[test]
fn a_node_that_fails_leaves_a_recent_snapshot_unasked() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile_annotated("gcc", "faults/guest.c", &["-pthread"]);
    let (mut command, trace) = sandbox.recorder(&[&program, "checkpoints"]);
    let mut job = on(&sandbox, NFS).apply(&mut command).start();
    job.await_output("ready");
    let published = || {
        std::thread::sleep(std::time::Duration::from_millis(100));
        let mut snapshots =
            fs::read_dir(trace.path.join("running")).into_iter().flatten().flatten();
        let snapshot =
            snapshots.find_map(|file| weft_format::snapshot::Reader::open(&file.path()))?;
        let process = weft_read::Trace::open(&trace.path).ok()?.processes.pop()?;
        let definitions = process.files().events_path.with_extension("defs");
        let owner = weft_format::live::Owner::read(&definitions).ok()??;
        let live = weft_format::live::read(&owner.live_file()).ok()?;
        let copies = snapshot.chunks(&snapshot.head.processes[0].0)?;
        let longest = |chunks: &[weft_format::live::Unfinished]| {
            chunks.iter().map(|chunk| chunk.1.clone()).max_by_key(|events| events.len())
        };
        (longest(&copies) == longest(&live)).then_some(())
    };
    // Far sooner than the minute after which every snapshot is renewed.
    assert!((0..300).any(|_| published().is_some()));
    job.signal_group(libc::SIGTERM);
    job.finish();
}
