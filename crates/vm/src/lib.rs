//! Threads, objects, statics, dispatch and exceptions.
