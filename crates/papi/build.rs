fn main() {
    // Its exit and signal handlers must outlive a `dlclose`. Its own calls must not go to another
    // PAPI in the process.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete,-Bsymbolic");
}
