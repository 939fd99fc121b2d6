//! The `kadenz` binary, which also answers to the name `kubectl-kudo`.

fn main() -> std::process::ExitCode {
    kadenz::main()
}
