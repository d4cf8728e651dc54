fn main() {
    // Its exit, fork and thread handlers must outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
