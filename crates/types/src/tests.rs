//! Tests against the installed framework.
