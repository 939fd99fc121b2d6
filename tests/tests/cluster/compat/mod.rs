//! What the released build installed is this build's to carry on, with no restart and no new password.
//!
//! `make compat` runs the released build itself. The other tests start from what it left in a
//! cluster, which `make compat SAVE=1` writes to `released.jsonl`.

mod checks;
mod saved;
mod stacks;

use std::env;

use kadenz_tests::*;

use self::stacks::STACKS;

#[test]
#[ignore = "needs the released build: make compat"]
fn this_build_carries_on_from_the_released_one() {
    let released = env::var("KADENZ_RELEASED").expect("set KADENZ_RELEASED, as `make compat` does");
    let t = cluster();
    for edition in [stacks::INSTALLED, stacks::UPDATED] {
        stacks::write(&t, edition);
        for stack in STACKS {
            t.run(&released, stack.released_command(edition)).ok();
        }
    }
    let state = saved::capture(&t);
    checks::carry_on(&t, || ());
    if env::var_os("KADENZ_COMPAT_SAVE").is_some_and(|it| !it.is_empty()) {
        saved::write(&state);
    }
}

#[test]
fn commands_carry_on_from_the_saved_state_of_the_released_build() {
    let t = cluster();
    saved::load(&t);
    checks::carry_on(&t, || ());
}

#[test]
fn a_controller_carries_on_from_the_saved_state_of_the_released_build() {
    let t = cluster();
    saved::load(&t);
    checks::carry_on(&t, || t.controller_with(""));
}

/// The CRDs are those of the released build, and stored hashes cover the names of the namespaces.
fn cluster() -> Test {
    let t = Test::private();
    for name in stacks::NAMESPACES {
        t.namespace(name);
    }
    t
}
