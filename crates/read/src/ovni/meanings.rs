//! The regions, counters and processors that a process's ovni events stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use serde_json::Value;
use weft_format::{CounterId, CounterType, LabelId, RegionId, RegionKind, Role};

use super::catalogue::{Action, CATALOGUE};
use super::survey::{Survey, TaskTypes};
use crate::tables::Tables;
use crate::{Counter, Region};

/// The Paraver type of mark 0.
pub(crate) const FIRST_MARK_TYPE: u32 = 100;

/// A Paraver type and value, as `ovniemu` writes them.
type State = (u32, i64);

/// What any stream declares for its loom or for the whole trace.
#[derive(Default)]
pub(crate) struct Declarations {
    required: BTreeSet<String>,
    pub(crate) marks: BTreeMap<i32, MarkType>,
    /// Each loom's processors by index.
    pub(crate) cpus: BTreeMap<String, BTreeMap<i32, i32>>,
    /// By loom and thread id: the clock at which another thread moved it, and where to.
    moves: BTreeMap<(String, i64), Vec<(u64, i32)>>,
    counters: Vec<String>,
    pub states: FxHashMap<RegionId, State>,
}

#[derive(Default)]
pub(crate) struct MarkType {
    pub title: String,
    pub is_stack: bool,
    pub labels: BTreeMap<i64, String>,
}

pub(crate) enum Mark {
    /// `other` stands for the values that have no region of their own.
    Stack {
        regions: FxHashMap<i64, RegionId>,
        other: RegionId,
    },
    Single {
        counter: CounterId,
        title: LabelId,
        labels: FxHashMap<i64, LabelId>,
    },
}

/// What the ovni events of one process mean.
#[derive(Default)]
pub struct Meanings {
    /// The most processors in use at once, if the runtime pauses those that have no processor.
    pub most_running: Option<usize>,
    /// By index into the catalogue's models, and its states.
    pub(crate) is_required: Vec<bool>,
    pub(crate) states: Vec<Option<RegionId>>,
    /// By model and type id. Type 0 stands for those that were never declared.
    pub(crate) types: FxHashMap<(usize, u32), RegionId>,
    pub(crate) tasks: TaskTypes,
    pub(crate) marks: FxHashMap<i32, Mark>,
    pub(crate) counters: Vec<CounterId>,
    pub(crate) cpus: BTreeMap<i32, i32>,
    /// By stream.
    pub(crate) moves: FxHashMap<u32, Vec<(u64, i32)>>,
    /// Whether weft recorded the MPI calls itself, so that ovni's MPI model would repeat them.
    pub(crate) has_own_mpi: bool,
}

impl Meanings {
    /// Whether no thread of its loom has declared a processor.
    pub fn has_no_cpus(&self) -> bool {
        self.cpus.is_empty()
    }
}

pub(crate) fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// The index and the number of each processor that a stream lists.
pub(crate) fn listed_cpus(list: &Value) -> impl Iterator<Item = (i32, i32)> {
    let number = |value: &Value| i32::try_from(value.as_i64()?).ok();
    let cpus = list.as_array().into_iter().flatten();
    cpus.filter_map(move |cpu| number(&cpu["index"]).zip(number(&cpu["phyid"])))
}

impl Declarations {
    pub fn add(&mut self, survey: &Survey) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        for thread in &survey.threads {
            self.required.extend(members(thread.fact("require")).map(|(model, _)| model.clone()));
            let cpus = self.cpus.entry(thread.loom().into()).or_default();
            cpus.extend(listed_cpus(thread.fact("loom_cpus")));
            for (number, mark) in members(thread.fact("mark")) {
                let Ok(number @ 0..100) = number.parse() else { continue };
                let known = self.marks.entry(number).or_insert_with(|| MarkType {
                    title: text(&mark["title"]),
                    is_stack: mark["chan_type"] == "stack",
                    labels: BTreeMap::new(),
                });
                let labels = members(&mark["labels"]);
                known
                    .labels
                    .extend(labels.filter_map(|(v, label)| Some((v.parse().ok()?, text(label)))));
            }
            let hardware = &thread.metadata["nosv"]["hwc"];
            let names = (0..).map_while(|n: u32| hardware[n.to_string()]["name"].as_str());
            self.counters.extend(names.skip(self.counters.len()).map(String::from));
        }
        let loom = survey.threads.first().map_or("", |thread| thread.loom());
        for &(clock, tid, cpu) in &survey.findings.moves {
            self.moves.entry((loom.into(), tid)).or_default().push((clock, cpu));
        }
    }

    fn region(&mut self, tables: &mut Tables, region: Region, state: State) -> RegionId {
        let id = RegionId(tables.regions.number(region) as u32);
        self.states.insert(id, state);
        id
    }

    /// The survey's threads must have their clocks mapped.
    pub fn meanings(
        &mut self,
        survey: &mut Survey,
        tables: &mut Tables,
        has_own_mpi: bool,
    ) -> Arc<Meanings> {
        static NONE: LazyLock<Arc<Meanings>> = LazyLock::new(Arc::default);
        if survey.threads.is_empty() {
            return NONE.clone();
        }
        let mut findings = std::mem::take(&mut survey.findings);
        let entries: Vec<_> =
            findings.seen.iter().map(|&place| CATALOGUE.events[place].1).collect();
        let does = |action| entries.iter().any(|entry| entry.action == action);
        let uses = |model, action| entries.iter().any(|e| (e.model, e.action) == (model, action));
        let is_required = CATALOGUE.models.iter().map(|model| self.required.contains(model.name));
        let mut meanings = Meanings {
            is_required: is_required.collect(),
            tasks: findings.tasks,
            has_own_mpi,
            ..Meanings::default()
        };

        for (index, state) in CATALOGUE.states.iter().enumerate() {
            let model = &CATALOGUE.models[state.model];
            let is_used = does(Action::Push(index))
                || does(Action::Set(index))
                || model.body == Some(index) && uses(state.model, Action::StartTask)
                || model.first_state == Some(index) && meanings.is_required[state.model];
            let region = Region::named(&state.name, model.kind, state.role);
            let state = (state.channel.paraver_type, state.value);
            meanings.states.push(is_used.then(|| self.region(tables, region, state)));
        }
        for (index, model) in CATALOGUE.models.iter().enumerate() {
            if model.tasks.is_some() && entries.iter().any(|entry| entry.model == index) {
                findings.type_labels.insert((index, 0), "(undeclared task type)".into());
            }
        }
        for ((model, id), label) in findings.type_labels {
            let label =
                if label.is_empty() { format!("(unlabeled task type {id})") } else { label };
            let channel = CATALOGUE.models[model].tasks.map_or(0, |tasks| tasks.paraver_type);
            let region = Region::named(&label, RegionKind::Task, Role::Code);
            let region =
                self.region(tables, region, (channel, type_number(label.as_bytes()).into()));
            meanings.types.insert((model, id), region);
        }

        let mut mark_values: Vec<_> = findings.mark_values.into_iter().collect();
        mark_values.sort_unstable();
        let marks = std::mem::take(&mut self.marks);
        for (&number, mark) in &marks {
            let values = mark_values.iter().filter(|used| used.0 == number).map(|used| used.1);
            meanings.marks.insert(number, self.mark(tables, number, mark, values));
        }
        self.marks = marks;
        meanings.counters =
            self.counters.iter().map(|name| counter(tables, name, "nosv")).collect();

        for thread in &survey.threads {
            let moves = self.moves.remove(&(thread.loom().into(), thread.given_tid()));
            let moves = moves.into_iter().flatten().map(|(clock, cpu)| (thread.time(clock), cpu));
            let mut moves: Vec<_> = moves.collect();
            moves.sort_by_key(|&(time, _)| time);
            meanings.moves.insert(thread.id, moves);
        }
        let cpus = survey.threads.first().and_then(|thread| self.cpus.get(thread.loom()));
        meanings.cpus = cpus.cloned().unwrap_or_default();
        if does(Action::Become(weft_format::ThreadState::Paused)) {
            findings.switches.sort_unstable();
            let running = findings.switches.iter().scan(0usize, |running, &(_, begins)| {
                *running = if begins { *running + 1 } else { running.saturating_sub(1) };
                Some(*running)
            });
            // Threads on the virtual CPU share the others.
            let cpus = Some(meanings.cpus.len()).filter(|&cpus| cpus > 0).unwrap_or(usize::MAX);
            meanings.most_running =
                running.max().filter(|&most| most > 0).map(|most| most.min(cpus));
        }
        Arc::new(meanings)
    }

    fn mark(
        &mut self,
        tables: &mut Tables,
        number: i32,
        mark: &MarkType,
        values: impl Iterator<Item = i64>,
    ) -> Mark {
        let MarkType { title, labels, .. } = mark;
        if !mark.is_stack {
            let counter = counter(tables, title, "ovni");
            let mut label = |text: &String| LabelId(tables.labels.number(text.clone()) as u32);
            let labels = labels.iter().map(|(&value, text)| (value, label(text))).collect();
            return Mark::Single { counter, title: label(title), labels };
        }
        let mut region = |name: &str, value| {
            let region = Region::named(name, RegionKind::Mark, Role::Code);
            self.region(tables, region, (FIRST_MARK_TYPE + number as u32, value))
        };
        let other = region(title, -1);
        let regions = values.map(|value| {
            let label = labels.get(&value).cloned().unwrap_or_else(|| value.to_string());
            (value, region(&format!("{title}: {label}"), value))
        });
        Mark::Stack { regions: regions.collect(), other }
    }
}

fn counter(tables: &mut Tables, name: &str, group: &str) -> CounterId {
    let (name, group, value_type) = (name.into(), group.into(), CounterType::Int64);
    let counter = Counter { name, group, unit: String::new(), value_type };
    CounterId(tables.counters.number(counter) as u32)
}

/// The value that `ovniemu` gives a task type: from Jenkins's `lookup2` hash of its label.
fn type_number(label: &[u8]) -> u32 {
    const GOLDEN_RATIO: u32 = 0x9e37_79b9;
    let mut state = [GOLDEN_RATIO, GOLDEN_RATIO, 0xfeed_beef];
    let mut absorb = |words: [u32; 3]| {
        state.iter_mut().zip(words).for_each(|(word, more)| *word = word.wrapping_add(more));
        for (step, shift) in [13, 8, 13, 12, 16, 5, 3, 10, 15].into_iter().enumerate() {
            let [own, next, last] = [0, 1, 2].map(|offset| state[(step + offset) % 3]);
            let shifted = if step % 3 == 1 { last << shift } else { last >> shift };
            state[step % 3] = own.wrapping_sub(next).wrapping_sub(last) ^ shifted;
        }
    };
    let words = |block: &[u8]| {
        let word = |n: usize| block.iter().skip(4 * n).take(4).rev();
        [0, 1, 2].map(|n| word(n).fold(0, |word, &byte| word << 8 | u32::from(byte)))
    };
    let (blocks, rest) = label.as_chunks::<12>();
    blocks.iter().for_each(|block| absorb(words(block)));
    let [first, second, third] = words(rest);
    absorb([first, second, (third << 8).wrapping_add(label.len() as u32)]);
    let number = state[2].wrapping_add(666) & 0x7fff_ffff;
    if number < 1000 { number + 1000 } else { number }
}

#[test]
fn task_types_have_the_numbers_of_ovniemu() {
    assert_eq!(type_number(b"main"), 1_423_278_814);
    assert_eq!(type_number(b"a-longer-task-label-here!"), 300_354_846);
}
