//! Rebuilds the crate when a built-in package changes.

fn main() {
    println!("cargo::rerun-if-changed=../../operators");
}
