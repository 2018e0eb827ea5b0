//! The generational collector.
