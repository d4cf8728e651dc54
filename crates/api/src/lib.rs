//! The library that annotated programs link against.
