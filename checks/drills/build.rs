fn main() {
    // The compiler does not see that files were added to the folders that are built in.
    println!("cargo::rerun-if-changed=bundled");
    println!("cargo::rerun-if-changed=template");
}
