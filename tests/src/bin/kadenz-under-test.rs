//! The `kadenz` binary again. Cargo rebuilds it before the tests beside it, so it is never stale.

fn main() -> std::process::ExitCode {
    kadenz::main()
}
