//! The event table. An event is an opcode byte, the ticks since the last timed event if it is
//! timed, and its fields. An untimed event belongs to the timed one before it.
//!
//! Opcodes and fields never change. New events take new opcodes.

use crate::field::{
    ChannelId, CommId, CounterId, Duration, EventField, Field, FixedCount, FixedDuration, LabelId,
    Mcv, RegionId, RequestId, Sink, Translate, Value, take_varint,
};
use crate::kinds::{
    CollectiveOp, DependKind, FileOp, IoOp, MarkerLevel, Misuse, RmaOp, RmaSyncOp, ThreadState,
};

/// No encoded event is longer.
pub const MAX_EVENT_BYTES: usize = 64;

/// One row of the event table.
#[derive(Clone, Copy, Debug)]
pub struct EventInfo {
    pub opcode: u8,
    pub name: &'static str,
    pub timed: bool,
    /// The name and type of each field.
    pub fields: &'static [(&'static str, &'static str)],
    pub meaning: &'static str,
}

const TIMED: bool = true;
const UNTIMED: bool = false;

/// The events whose coding is inlined. Inlining all of them takes the compiler minutes.
const fn is_common(opcode: u8) -> bool {
    matches!(opcode, 1..=3 | 34..=40 | 45..=47 | 64 | 65 | 68 | 70 | 71 | 80 | 81)
}

macro_rules! events {
    ($($(#[doc = $doc:literal])* $opcode:literal $timed:ident $variant:ident $name:literal
       $({ $($field:ident: $type:ty),* })?)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Event {
            $($(#[doc = $doc])* $variant $({ $($field: $type),* })?,)*
        }

        /// The opcode of each variant of `Event`.
        #[allow(non_upper_case_globals)]
        pub mod opcode {
            $(pub const $variant: u8 = $opcode;)*
        }

        pub const EVENTS: &[EventInfo] = &[$(EventInfo {
            opcode: $opcode,
            name: $name,
            timed: $timed,
            fields: &[$($((stringify!($field), stringify!($type))),*)?],
            meaning: concat!($($doc),*),
        }),*];

        impl Event {
            pub const fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)*
                }
            }

            #[inline(always)]
            pub const fn is_timed(&self) -> bool {
                match self {
                    $(Self::$variant { .. } => $timed,)*
                }
            }

            /// Appends the event. `delta` is ignored unless it is timed; it wraps, so time may
            /// step back.
            #[inline(always)]
            pub fn put(&self, delta: u64, sink: &mut impl Sink) {
                self.put_among::<true>(delta, sink);
            }

            #[inline(never)]
            fn put_rare(self, delta: u64, sink: &mut impl Sink) {
                self.put_among::<false>(delta, sink);
            }

            #[inline(always)]
            fn put_among<const COMMON: bool>(&self, delta: u64, sink: &mut impl Sink) {
                match self {
                    $(Self::$variant $({ $($field),* })? if const { is_common($opcode) == COMMON } => {
                        sink.bytes(&[$opcode]);
                        if $timed {
                            sink.time_step(delta);
                        }
                        $($($field.put(sink);)*)?
                    })*
                    _ if COMMON => self.put_rare(delta, sink),
                    _ => {}
                }
            }

            /// Takes one event from the front of `input` and advances `ticks` to its time.
            #[inline(always)]
            pub fn take(input: &mut &[u8], ticks: &mut u64, map: &impl Translate) -> Option<Self> {
                Self::take_after(*input.split_off_first()?, input, ticks, map)
            }

            /// As `take`, once the opcode is off the input.
            #[inline(always)]
            pub fn take_after(
                opcode: u8,
                input: &mut &[u8],
                ticks: &mut u64,
                map: &impl Translate,
            ) -> Option<Self> {
                Self::take_among::<true>(opcode, input, ticks, map)
            }

            /// Works on copies, so that the caller's can stay in registers.
            #[inline(never)]
            fn take_rare<'a>(
                opcode: u8,
                mut input: &'a [u8],
                mut ticks: u64,
                map: &impl Translate,
            ) -> Option<(Self, &'a [u8], u64)> {
                Some((Self::take_among::<false>(opcode, &mut input, &mut ticks, map)?, input, ticks))
            }

            #[inline(always)]
            fn take_among<const COMMON: bool>(
                opcode: u8,
                input: &mut &[u8],
                ticks: &mut u64,
                map: &impl Translate,
            ) -> Option<Self> {
                match opcode {
                    $($opcode if const { is_common($opcode) == COMMON } => {
                        if $timed {
                            *ticks = ticks.wrapping_add(take_varint(input)?);
                        }
                        Some(Self::$variant $({ $($field: <$type>::take(input)?.translated(map)),* })?)
                    })*
                    _ if COMMON => {
                        let event;
                        (event, *input, *ticks) = Self::take_rare(opcode, input, *ticks, map)?;
                        Some(event)
                    }
                    _ => None,
                }
            }

            /// The name and value of each field.
            pub fn fields(&self) -> Vec<(&'static str, Value)> {
                match *self {
                    $(Self::$variant $({ $($field),* })? => {
                        vec![$($((stringify!($field), $field.value())),*)?]
                    })*
                }
            }
        }
    };
}

events! {
    /// A call of a region begins.
    1 TIMED Enter "enter" { region: RegionId }
    /// The innermost open region ends.
    2 TIMED Leave "leave"
    /// Opens a region as `enter` does, but is no new call: it goes on from another thread, from
    /// a suspension or from a gap.
    3 TIMED Resume "resume" { region: RegionId }
    /// A region that is open as the chunk begins, outermost first. Readers hide these, or turn
    /// them into `resume` after a gap.
    4 UNTIMED Open "open" { region: RegionId }
    /// Nothing is known of the thread from now to its next event. Readers close its regions first.
    5 TIMED Gap "gap"
    /// Calls that found nothing, folded. They began now, the last ended after `span`, and
    /// `inside` of that was spent in them. Consecutive polls are one loop and overlap in time.
    6 TIMED Poll "poll" { region: RegionId, calls: FixedCount, inside: FixedDuration, span: FixedDuration }
    /// Calls that were counted but not timed, made between here and the end of the chunk.
    7 UNTIMED Tally "tally" { region: RegionId, calls: FixedCount }
    /// The recorder has just spent this long writing a chunk.
    8 TIMED Flush "flush" { duration: Duration }
    /// The program left its regions in the wrong order.
    9 TIMED Misuse "misuse" { what: Misuse, region: RegionId }
    /// The program marks this moment. `text` may be empty.
    10 TIMED Marker "marker" { level: MarkerLevel, name: LabelId, text: LabelId }
    /// A task runtime says what the thread does from now on. Readers close a thread's regions
    /// before it is paused, and resume them after.
    11 TIMED State "thread_state" { state: ThreadState }
    /// The thread runs on this processor from now on, or on none in particular if that is -1.
    12 TIMED Cpu "cpu" { cpu: i32 }
    /// The program says that it sends a message by means of its own. The n-th send and the n-th
    /// receive with the same `comm` and `tag`, in any processes, are one message.
    13 TIMED UserSend "user_send" { comm: LabelId, tag: u32, bytes: u64 }
    /// The program says that it has received such a message.
    14 TIMED UserReceive "user_receive" { comm: LabelId, tag: u32, bytes: u64 }

    /// A counter's value.
    16 TIMED Int64 "int64" { counter: CounterId, value: i64 }
    /// A counter's value.
    17 TIMED Uint64 "uint64" { counter: CounterId, value: u64 }
    /// A counter's value.
    18 TIMED Float "float" { counter: CounterId, value: f32 }
    /// A counter's value.
    19 TIMED Double "double" { counter: CounterId, value: f64 }

    /// What a hardware or kernel counter has added on this thread since it was last read, all of it
    /// in the innermost region. It is `estimated` if the counter took turns with others.
    20 UNTIMED Counted "counted" { counter: CounterId, amount: i64, estimated: bool }
    /// Sets one frame of the stack for the samples that follow in this chunk; depth 0 is the
    /// outermost. `address` is inside an instruction, as the module's file numbers it. `module` is
    /// -1 for code outside all modules.
    21 UNTIMED Frame "frame" { depth: u32, module: i32, address: u64 }
    /// The thread was found with a stack of the first `depth` frames. This stands for `cpu_ns` of
    /// its processor time.
    22 TIMED Sample "sample" { depth: u32, cpu_ns: u64 }
    /// As `sample`, but it stands for `amount` of a counter.
    23 TIMED Overflow "overflow" { depth: u32, counter: CounterId, amount: u64 }
    /// As `sample`, but the thread is starting implicit or explicit tasks of `region`.
    24 TIMED Spawn "spawn" { depth: u32, region: RegionId }
    /// The thread's processor time so far, in the kernel too.
    25 TIMED CpuTime "cpu_time" { ns: u64 }
    /// The time so far for which the thread could have run, but had no processor.
    26 TIMED QueueTime "queue_time" { ns: u64 }
    /// As `sample`, for processor time in the kernel. The stack is the one that entered it.
    27 TIMED KernelSample "kernel_sample" { depth: u32, cpu_ns: u64 }
    /// As `sample`, in a `call` on a file or one that blocks. It stands for `ns` of processor time in
    /// such calls, or without `is_cpu` for so much of their length.
    28 TIMED CallSample "call_sample" { depth: u32, call: RegionId, is_cpu: bool, ns: u64 }
    /// Reading counters or taking samples has cost the thread this much more time.
    30 UNTIMED Overhead "overhead" { duration: Duration }

    /// Gives a channel id its meaning, before its first use in each chunk. `peer` is a rank in
    /// the communicator. `sent` and `received` are the stream's messages on it since `epoch` began,
    /// gaps included. Readers hide these.
    32 UNTIMED Channel "channel" { id: ChannelId, comm: CommId, peer: i32, tag: i32, partitioned: bool, epoch: u32, sent: u64, received: u64 }
    /// Messages of a channel that fell into a gap. Never stored: readers derive it from
    /// `channel`. If `exact` is false there may have been more.
    33 UNTIMED Missed "missed" { channel: ChannelId, sent: u64, received: u64, exact: bool }
    /// The call starts a send.
    34 UNTIMED Send "send" { channel: ChannelId, bytes: u64 }
    /// The call posts a receive. The channel's peer and tag may be -1, for any.
    35 UNTIMED Receive "receive" { channel: ChannelId }
    /// The receive that this same call posted has matched.
    36 UNTIMED Received "received" { channel: ChannelId, bytes: u64 }
    /// The operations since the call began, or since its last `request`, go on as this request.
    /// There may be none. Operations that no request takes up end with their call.
    37 UNTIMED Request "request" { request: RequestId }
    /// The call, or the polls just before, wait for this request. Where any one is enough, 16 or
    /// more stand for all that are open, and so do none in a call that blocks.
    38 UNTIMED Await "await" { request: RequestId }
    /// A request that holds no receive has completed.
    39 UNTIMED Complete "complete" { request: RequestId }
    /// A request has completed, and its receive has matched.
    40 UNTIMED Arrived "arrived" { request: RequestId, channel: ChannelId, bytes: u64 }
    /// A request has ended without effect: it was cancelled, or it failed.
    41 UNTIMED Cancelled "cancelled" { request: RequestId }
    /// An open request was freed. Its operations take effect unseen.
    42 UNTIMED Abandoned "abandoned" { request: RequestId }
    /// The call, or the polls just before, look for a message without receiving it.
    43 UNTIMED Probe "probe" { channel: ChannelId }
    /// The probe found the next message of this channel that no receive has matched.
    44 UNTIMED Probed "probed" { channel: ChannelId, bytes: u64 }
    /// The call starts the communicator's collective number `ordinal`. `root` is a rank in the
    /// communicator (of the other side, between two groups), -1 if there is none, -2 at the root
    /// itself between two groups, and -3 at the others of its side.
    45 UNTIMED Collective "collective" { op: CollectiveOp, comm: CommId, ordinal: u64, root: i32, sent: u64, received: u64 }
    /// The call starts a one-sided transfer.
    46 UNTIMED Rma "rma" { op: RmaOp, window: CommId, target: i32, sent: u64, received: u64 }
    /// The call synchronises with `target`, or with all if that is -1. Post, start, complete and
    /// wait have one of these for each peer.
    47 UNTIMED RmaSync "rma_sync" { op: RmaSyncOp, window: CommId, target: i32 }
    /// The call reads or writes a file.
    48 UNTIMED Io "io" { op: IoOp, file: CommId, bytes: u64 }
    /// The call returned an error: its operations that are still open did not happen.
    49 UNTIMED Failed "failed" { code: i32 }
    /// The call aborts the job.
    50 UNTIMED Abort "abort" { code: i32 }

    /// The parallel region just entered starts a team. Team ids are unique in the process.
    64 UNTIMED Fork "fork" { team: u64 }
    /// The implicit task just entered is thread `index` of a team. The n-th barrier of each of
    /// its implicit tasks is the same barrier.
    65 UNTIMED Member "member" { team: u64, index: u32, size: u32 }
    /// The lock wait just entered is for this lock, which is held from the wait's end.
    66 UNTIMED Acquire "acquire" { lock: u64 }
    /// The thread lets go of a lock.
    67 TIMED Release "release" { lock: u64 }
    /// The running task creates another. Task ids are unique in the process. `flags` has 1 for
    /// undeferred, 2 for untied, 4 for final and 8 for mergeable.
    68 TIMED TaskCreate "task_create" { task: u64, region: RegionId, flags: u32 }
    /// A dependence of the task just created, or of the task wait just entered.
    69 UNTIMED Depend "depend" { kind: DependKind, address: u64 }
    /// The region just entered or resumed is this task.
    70 UNTIMED TaskRun "task_run" { task: u64 }
    /// The task completed with the `leave` just before. Without this, it was only suspended.
    71 UNTIMED TaskEnd "task_end" { task: u64 }
    /// The running task opens a taskgroup.
    72 UNTIMED GroupBegin "group_begin"
    /// The task wait just entered ends the running task's innermost taskgroup.
    73 UNTIMED GroupEnd "group_end"
    /// The thread takes up a chunk of a loop, or one section. `first` is as the runtime counts.
    74 TIMED Dispatch "dispatch" { first: i64, iterations: u64 }
    /// What the team just forked was asked to be: its threads (0 for the default), and whether
    /// the program, not the runtime, calls the region's body on the forking thread.
    75 UNTIMED TeamRequest "team_request" { threads: u32, by_program: bool }
    /// The transfer just entered moves this much to or from a device.
    76 UNTIMED Offload "offload" { to_device: bool, bytes: u64 }

    /// An ovni event without a payload. Readers pass one on if it stands for no other event.
    80 TIMED Ovni "ovni" { mcv: Mcv }
    /// An ovni event with 2 to 16 bytes of payload, as two little-endian words.
    81 TIMED OvniPayload "ovni_payload" { mcv: Mcv, bytes: u32, low: u64, high: u64 }
    /// A jumbo event of ovni. Its data follows, in this chunk and maybe the next.
    82 TIMED OvniJumbo "ovni_jumbo" { mcv: Mcv, bytes: u32 }
    /// The next 32 bytes of a jumbo event, as little-endian words. Readers hide these.
    83 UNTIMED OvniData "ovni_data" { first: u64, second: u64, third: u64, fourth: u64 }

    /// In a chunk of totals: the innermost region stands for this many calls, which sent, read or
    /// wrote this much.
    96 UNTIMED TotalCalls "total_calls" { calls: u64, bytes: u64 }
    /// In a chunk of totals: messages sent to a rank of the communicator. Their sizes have the
    /// same number of bits.
    97 UNTIMED TotalMessages "total_messages" { comm: CommId, peer: i32, count: u64, bytes: u64 }
    /// In a chunk of totals: the counter had this many more values than the three just before,
    /// which are its least, its greatest and its last.
    98 UNTIMED TotalValues "total_values" { counter: CounterId, more: u64 }
    /// In a chunk of totals: as `send`, for one that a call of `region` began and that has not
    /// ended. It is in the totals already.
    99 UNTIMED PendingSend "pending_send" { region: RegionId, channel: ChannelId, bytes: u64 }
    /// In a chunk of totals: the thread holds this lock.
    100 UNTIMED HeldLock "held_lock" { lock: u64 }
    /// In a chunk of totals: as `collective`, for one that a call of `region` began.
    101 UNTIMED PastCollective "past_collective" { region: RegionId, op: CollectiveOp, comm: CommId, ordinal: u64, root: i32 }

    /// The time since the call began, or since its last `file_use`, went to so many calls on `file`.
    /// That is a path, a description in brackets, or empty for what is no file.
    112 TIMED FileUse "file_use" { file: LabelId, op: FileOp, calls: u64, bytes: u64 }
    /// Short calls, folded, of which the first began now. Consecutive ones overlap in time. Readers
    /// lay them end to end, each as a region with a `file_use`.
    113 TIMED Calls "calls" { region: RegionId, file: LabelId, op: FileOp, calls: FixedCount, bytes: FixedCount, inside: FixedDuration }

    /// The wait just entered is for an object, which is an address or a thread's handle. `holder` is
    /// the kernel's id of the thread that has it, or 0. It `may_give_up` if it has a time limit.
    120 UNTIMED Block "block" { object: u64, holder: u32, may_give_up: bool }
    /// The call just entered lets threads go on that wait for this object.
    121 UNTIMED Wake "wake" { object: u64 }
    /// The wait that has just ended gave up.
    122 UNTIMED GaveUp "gave_up"
    /// The first event of a thread that the program started. A `wake` of its routine began it, and
    /// one of its handle is its end.
    123 UNTIMED Begin "begin" { routine: u64, handle: u64 }

    /// The call hands `work` to a device. `id` is unique in the process. Queues are numbered from 1,
    /// and one with bit 20 set keeps no order. Queue 0 is one that is not known. If the work is not
    /// known either, `work` is the call itself.
    128 UNTIMED Launch "launch" { id: u64, queue: u32, work: RegionId }
    /// As `launch`, for what takes no time and is done once all before it in the queue is.
    129 UNTIMED QueueMarker "queue_marker" { id: u64, queue: u32 }
    /// What was just launched cannot begin before this launch is done.
    130 UNTIMED After "after" { id: u64 }
    /// The call waits until this launch is done.
    131 UNTIMED Finish "finish" { id: u64 }
    /// The call waits for all that was launched on a queue, or on any if that is 0.
    132 UNTIMED Drain "drain" { queue: u32 }
    /// The kernel or copy just entered is the work of this launch, or a part of it.
    133 UNTIMED Operation "operation" { id: u64, bytes: u64 }
}

/// The `root` of a collective that has none.
pub const NO_ROOT: i32 = -1;
/// The `root` at the root itself, between two groups.
pub const ROOT_HERE: i32 = -2;
/// The `root` at the other members of the root's group, between two groups.
pub const ROOT_BESIDE: i32 = -3;

/// Leaves ids and durations as they are stored.
pub struct AsStored;

impl Translate for AsStored {
    fn region(&self, id: RegionId) -> RegionId {
        id
    }

    fn counter(&self, id: CounterId) -> CounterId {
        id
    }

    fn comm(&self, id: CommId) -> CommId {
        id
    }

    fn label(&self, id: LabelId) -> LabelId {
        id
    }

    fn duration(&self, ticks: u64) -> u64 {
        ticks
    }
}
