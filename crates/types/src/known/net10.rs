//! What is particular to the library of .NET 10.

#![allow(non_snake_case, non_upper_case_globals)]

use super::{Library, Version};

pub static LIBRARY: Library =
    Library { version: Version::Net10, own: ALL, renamed: &[], replaced: &[], replaced_overloads: &[] };

table! {
    "System" {
        AppContext { fn Setup("Char**", "Char**", "Int32"); }
        GCMemoryInfoData {
            let _generationInfo0: [usize; 4];
            let _generationInfo2: [usize; 4];
            let _generationInfo3: [usize; 4];
            let _pauseDuration0: i64;
            let _pauseDuration1: i64;
        }
        IRuntimeMethodInfo { fn get_Value(); }
    }
    "System.StubHelpers" {
        AsAnyMarshaler { fn new = ".ctor"("IntPtr"); }
        MngdNativeArrayMarshaler {}
        MarshalerState in MngdNativeArrayMarshaler { let m_vt: u16; }
        StubHelpers { fn KeepAliveViaCleanupList("CleanupWorkListElement&", "Object"); }
    }
    "System.Threading" {
        Thread { fn StartCallback(); }
    }
}
