//! Internal to kadenz: the command line, its progress display and its output.
//!
//! This library exists for the binary and its tests, and has no stable API. Each of the [`verbs`]
//! reads its flags and files, calls an operation of `kadenz-ops`, and shows the result.
//!
//! # Guarantees
//!
//! - Results go to standard output. Progress, warnings and errors go to standard error.
//! - The exit code is an [`Exit`](failure::Exit), or 0 if what was asked is done.
//! - Text from a package or a cluster cannot steer the terminal.
//!
//! # Example
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     kadenz::main()
//! }
//! ```

pub mod change;
pub mod cli;
pub mod diagram;
mod excerpt;
pub mod failure;
pub mod format;
pub mod global;
pub mod output;
pub mod progress;
pub mod source_args;
pub mod stop;
mod timeout;
pub mod tree;
pub mod verbs;

use std::process::ExitCode;
use std::time::Duration;

use crate::cli::Cli;
use crate::failure::Failure;

/// Runs the command line of this process, and gives its exit code.
pub fn main() -> ExitCode {
    let outcome = match cli::program() == kadenz_package::helmfile::stand_in::NAME {
        true => verbs::import::answer_helmfile(),
        false => run(Cli::from_process()),
    };

    let unwritten = |error| Err(Failure::failed(format!("cannot write the output: {error}")));
    match outcome.and_then(|()| output::write_error().map_or(Ok(()), unwritten)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            failure.print();
            ExitCode::from(failure.exit as u8)
        }
    }
}

fn run(cli: Cli) -> Result<(), Failure> {
    // A controller runs a whole change on a worker, which so needs as much stack as the main thread.
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.thread_stack_size(8 << 20).enable_all().build();
    let runtime = runtime.map_err(|error| Failure::failed(format!("cannot start: {error}")))?;
    let outcome = runtime.block_on(cli.run());
    shut_down(runtime);
    outcome
}

/// Leaves no program running, and waits only briefly for a blocked download or name lookup.
fn shut_down(runtime: tokio::runtime::Runtime) {
    /// For the threads that are still at work to remove their temporary files, which may hold secrets.
    const TIDYING: Duration = Duration::from_millis(500);

    timeout::end_children();
    runtime.shutdown_timeout(TIDYING);
    // A thread may have gone on to its next program.
    timeout::end_children();
}
