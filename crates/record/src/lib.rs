//! The recorder that is preloaded into the traced program.
