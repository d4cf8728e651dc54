fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libovni.so.1");
}
