//! Seeded choices. SplitMix64, so that a seed means the same run on every machine.

/// The seeds that `KADENZ_SEEDS` names, as in `100..5000`, or else the `usual` few.
pub fn seeds(usual: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let Ok(text) = std::env::var("KADENZ_SEEDS") else { return Vec::from_iter(usual) };
    let (from, to) = text.split_once("..").expect("KADENZ_SEEDS is a range, such as 0..100");
    Vec::from_iter(from.parse().expect("a number")..to.parse().expect("a number"))
}

pub struct Dice(pub u64);

impl Dice {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len().max(1))).cloned()
    }

    pub fn percent(&mut self, chance: usize) -> bool {
        self.below(100) < chance
    }
}
