//! Turns a trace into profiles, wait states and findings.
