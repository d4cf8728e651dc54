//! Made-up ovni events, as a trace of ovni's own and as a script for `ovni_replay.c`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use weft_read::ovni::catalogue::CATALOGUE;

use super::build;
use crate::support::{Run, Sandbox, Trace};

pub struct Thread {
    pub tid: u32,
    pub clock: u64,
    /// The clock, name, payload, and whether it is a jumbo event.
    pub events: Vec<(u64, String, Vec<u8>, bool)>,
}

impl Thread {
    pub fn new(tid: u32) -> Self {
        Self { tid, clock: 1_000_000, events: Vec::new() }
    }

    /// Adds an event, and lets `ns` pass.
    pub fn event(&mut self, mcv: &str, words: &[i32], ns: u64) -> &mut Self {
        let payload = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        self.events.push((self.clock, mcv.into(), payload, false));
        self.clock += ns;
        self
    }

    /// Adds events without payloads, `ns` apart.
    pub fn events(&mut self, mcvs: &str, ns: u64) -> &mut Self {
        mcvs.split(' ').fold(self, |thread, mcv| thread.event(mcv, &[], ns))
    }

    pub fn jumbo(&mut self, mcv: &str, data: &[u8]) -> &mut Self {
        self.events.push((self.clock, mcv.into(), data.into(), true));
        self.clock += 1;
        self
    }

    pub fn task_type(&mut self, mcv: &str, id: u32, label: &str) -> &mut Self {
        self.jumbo(mcv, &[&id.to_le_bytes(), label.as_bytes(), &[0]].concat())
    }

    /// The contents of `stream.obs`.
    pub fn bytes(&self) -> Vec<u8> {
        let mut bytes = b"ovni\x01\0\0\0".to_vec();
        for (clock, mcv, payload, is_jumbo) in &self.events {
            bytes.push(if *is_jumbo { 0x13 } else { payload.len().saturating_sub(1) as u8 });
            bytes.extend(mcv.bytes().chain(clock.to_le_bytes()));
            bytes.extend((payload.len() as u32).to_le_bytes().iter().filter(|_| *is_jumbo));
            bytes.extend(payload);
        }
        bytes
    }

    /// Every model, two processors, a stack mark, a single mark and a counter.
    pub fn metadata(&self, loom: &str) -> Value {
        let models = CATALOGUE.models.iter().map(|model| (model.name, model.version));
        json!({
            "version": 3,
            "ovni": {
                "lib": {"version": "1.14.0", "commit": "none"}, "part": "thread", "finished": 1,
                "tid": self.tid, "pid": 100, "loom": loom, "app_id": 1,
                "require": Value::from_iter(models),
                "loom_cpus": [{"index": 0, "phyid": 10}, {"index": 1, "phyid": 11}],
                "mark": {
                    "1": {"title": "phase", "chan_type": "stack", "labels": {"7": "seven"}},
                    "2": {"title": "step", "chan_type": "single"},
                },
            },
            "nosv": {"hwc": {"0": {"name": "cycles"}}},
        })
    }

    pub fn write(&self, root: &Path, loom: &str, metadata: &Value) -> std::path::PathBuf {
        let folder = root.join(format!("loom.{loom}/proc.100/thread.{}", self.tid));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("stream.json"), metadata.to_string()).unwrap();
        fs::write(folder.join("stream.obs"), self.bytes()).unwrap();
        folder
    }
}

/// Imports the sandbox's folder `name`.
pub fn import(sandbox: &Sandbox, name: &str) -> Trace {
    let output = format!("{name}.imported");
    sandbox.weft(&["import", name, "-o", &output]).succeed();
    Trace { path: sandbox.path(output) }
}

pub fn write_and_import(sandbox: &Sandbox, name: &str, threads: &[Thread]) -> Trace {
    for thread in threads {
        thread.write(&sandbox.path(name), "node.0", &thread.metadata("node.0"));
    }
    import(sandbox, name)
}

/// Emits the events through the API, under `weft run`.
pub fn replay(sandbox: &Sandbox, threads: &[Thread]) -> Trace {
    let mut script = String::new();
    for thread in threads {
        let metadata = thread.metadata("node.0");
        script += &format!("thread {}\nattribute nosv {}\n", thread.tid, metadata["nosv"]);
        for key in ["loom_cpus", "mark"] {
            script += &format!("attribute ovni.{key} {}\n", metadata["ovni"][key]);
        }
        for model in &CATALOGUE.models {
            script += &format!("require {} {}\n", model.name, model.version);
        }
        for (clock, mcv, payload, is_jumbo) in &thread.events {
            let hex: String = payload.iter().map(|byte| format!("{byte:02x}")).collect();
            let (word, hex) = (
                if *is_jumbo { "jumbo" } else { "event" },
                if hex.is_empty() { "x" } else { &hex },
            );
            script += &format!("{word} {clock} {mcv} {hex}\n");
        }
    }
    fs::write(sandbox.path("script"), script).unwrap();
    sandbox.record(&[&build(sandbox, "gcc", "ovni_replay.c", "ovni", &[]), "script"]).1
}
