//! End-to-end tests: real programs, compilers and MPIs under the `weft` command. One module a topic.

mod launchers;
mod openmp;
mod run;
mod support;
