//! Exit 0 means what it says: commands that were superseded, previews that could not look, and
//! Leases among clocks that disagree.

/// Makes two tests of each function that takes a [`Test`]: one without a controller, and one with.
macro_rules! under_both_drivers {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn direct() {
                super::$name(&kadenz_tests::Test::new());
            }

            #[test]
            fn under_a_controller() {
                let t = kadenz_tests::Test::new();
                let _controller = t.controller();
                super::$name(&t);
            }
        }
    )*};
}

mod holder;
mod leases;
mod previews;
mod superseded;
