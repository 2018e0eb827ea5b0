//! The kinds of the runtime's events, with the numbers that CoreCLR's manifest gives them.

use std::borrow::Cow;

use crate::event::Kind;

pub const RUNTIME: &str = "Microsoft-Windows-DotNETRuntime";
const RUNDOWN: &str = "Microsoft-Windows-DotNETRuntimeRundown";
const SAMPLER: &str = "Microsoft-DotNETCore-SampleProfiler";
const EVENT_PIPE: &str = "Microsoft-DotNETCore-EventPipe";

/// Most events say which of the process's runtimes they come from.
pub const INSTANCE: u16 = 0;

const ALWAYS: u32 = 0;
const ERROR: u32 = 2;
const INFO: u32 = 4;
pub const VERBOSE: u32 = 5;

const GC: u64 = 0x1;
const LOADER: u64 = 0x8;
const JIT: u64 = 0x10;
const CONTENTION: u64 = 0x4000;
const EXCEPTION: u64 = 0x8000;
const THREADING: u64 = 0x1_0000;
const TYPE: u64 = 0x8_0000;
const HEAP_DUMP: u64 = 0x10_0000;
/// Asks for a full collection as the session starts.
pub const HEAP_COLLECT: u64 = 0x80_0000;
const TRANSFER: u64 = 0x8000_0000;
const MONITORING: u64 = 0x2_0000_0000;
const WAIT: u64 = 0x400_0000_0000;

macro_rules! kinds {
    ($($provider:ident { $($name:ident: $id:literal, $version:literal, $level:ident, $keywords:expr;)* })*) => {$($(
        pub static $name: Kind = Kind {
            provider: Cow::Borrowed($provider),
            id: $id,
            version: $version,
            level: $level,
            keywords: $keywords,
            metadata: Vec::new(),
        };
    )*)*};
}

kinds! {
    RUNTIME {
        GC_START: 1, 2, INFO, GC;
        GC_END: 2, 1, INFO, GC;
        RESTART_END: 3, 1, INFO, GC;
        HEAP_STATS: 4, 2, INFO, GC;
        RESTART_BEGIN: 7, 1, INFO, GC;
        SUSPEND_END: 8, 1, INFO, GC;
        SUSPEND_BEGIN: 9, 1, INFO, GC;
        ALLOCATION_TICK: 10, 4, VERBOSE, GC;
        BULK_TYPE: 15, 0, INFO, TYPE;
        BULK_ROOT: 16, 0, INFO, HEAP_DUMP;
        BULK_DEPENDENT: 17, 0, INFO, HEAP_DUMP;
        BULK_NODE: 18, 0, INFO, HEAP_DUMP;
        BULK_EDGE: 19, 0, INFO, HEAP_DUMP;
        BULK_STATIC: 38, 0, INFO, HEAP_DUMP;
        WORKER_START: 50, 0, INFO, THREADING;
        WORKER_STOP: 51, 0, INFO, THREADING;
        ADJUSTMENT_SAMPLE: 54, 0, INFO, THREADING;
        ADJUSTMENT: 55, 0, INFO, THREADING;
        ADJUSTMENT_STATS: 56, 0, VERBOSE, THREADING;
        WORKER_WAIT: 57, 0, INFO, THREADING;
        MIN_MAX_THREADS: 59, 0, INFO, THREADING;
        WORKING_THREADS: 60, 0, VERBOSE, THREADING;
        IO_ENQUEUE: 63, 0, VERBOSE, THREADING | TRANSFER;
        IO_DEQUEUE: 64, 0, VERBOSE, THREADING | TRANSFER;
        IO_PACK: 65, 0, VERBOSE, THREADING;
        EXCEPTION_THROWN: 80, 1, ERROR, EXCEPTION | MONITORING;
        CONTENTION_START: 81, 2, INFO, CONTENTION;
        LOCK_CREATED: 90, 0, INFO, CONTENTION;
        CONTENTION_STOP: 91, 1, INFO, CONTENTION;
        METHOD_LOAD: 143, 1, INFO, JIT;
        MODULE_LOAD: 152, 2, INFO, LOADER;
        ASSEMBLY_LOAD: 154, 1, INFO, LOADER;
        WAIT_START: 301, 0, VERBOSE, WAIT;
        WAIT_STOP: 302, 0, VERBOSE, WAIT;
    }
    RUNDOWN {
        METHOD_AT_END: 144, 1, INFO, JIT;
        RUNDOWN_COMPLETE: 146, 1, INFO, JIT | LOADER;
        RUNDOWN_BEGIN: 148, 1, INFO, JIT | LOADER;
        MODULE_AT_END: 154, 2, INFO, LOADER;
        ASSEMBLY_AT_END: 156, 1, INFO, LOADER;
    }
    SAMPLER {
        SAMPLE: 0, 0, INFO, 0;
    }
    EVENT_PIPE {
        PROCESS_INFO: 1, 1, ALWAYS, 0;
    }
}
