//! The state of one render: what it has spent, and the maps that it has made.
//!
//! Whatever loops, recurses or allocates on a template's behalf pays here first.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use kadenz_object::Problem;

use super::Result;
use super::value::{Entries, List, ListKind, Map, Value};
use crate::draws::Draws;
use crate::{Draw, limits};

/// How deeply lists and maps may nest.
const VALUE_DEPTH: usize = 200;
/// Private keys and derived passwords in one render; each takes up to a second.
const KEYS: usize = 32;
/// Ends what no count foresees, such as a regular expression that searches in quadratic time.
const TIME: Duration = Duration::from_secs(60);

/// What a list's item costs.
pub const ITEM_BYTES: usize = size_of::<Value>();
const ENTRY_BYTES: usize = 96;
const MAP_BYTES: usize = 512;

pub struct Run<'a> {
    pub environment: Option<&'a BTreeMap<String, String>>,
    pub repeatable: Cell<bool>,
    pub draws: RefCell<Draws>,
    steps: Cell<usize>,
    work: Cell<usize>,
    keys: Cell<usize>,
    started: Instant,
    /// Every map lives to the end and is emptied there, so cycles neither leak nor recurse.
    maps: RefCell<Vec<Rc<Map>>>,
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        for map in self.maps.get_mut().iter() {
            map.entries.take();
        }
    }
}

fn spend(spent: &Cell<usize>, amount: usize, limit: usize) -> bool {
    spent.set(spent.get().saturating_add(amount));
    spent.get() <= limit
}

fn exhausted(what: String) -> Problem {
    Problem::new(format!("the template {what}"))
        .hint("look for a loop or a recursion that runs away, or split the template")
}

impl<'a> Run<'a> {
    pub fn new(environment: Option<&'a BTreeMap<String, String>>, replay: &[Option<Draw>]) -> Self {
        Self {
            environment,
            repeatable: Cell::new(true),
            draws: RefCell::new(Draws::new(replay)),
            steps: Cell::default(),
            work: Cell::default(),
            keys: Cell::default(),
            started: Instant::now(),
            maps: RefCell::default(),
        }
    }

    pub fn take_draws(&self) -> Vec<Draw> {
        self.draws.take().made
    }

    pub fn step(&self) -> Result<()> {
        if !spend(&self.steps, 1, limits::TEMPLATE_STEPS) {
            return Err(exhausted(format!("takes more than {} steps", limits::TEMPLATE_STEPS)));
        }
        if self.started.elapsed() > TIME {
            return Err(exhausted(format!("runs for more than {} seconds", TIME.as_secs())));
        }
        Ok(())
    }

    pub fn work(&self, bytes: usize) -> Result<()> {
        if spend(&self.work, bytes, limits::TEMPLATE_WORK_BYTES) {
            return Ok(());
        }
        Err(exhausted(format!(
            "handles more than {} MiB of data",
            limits::TEMPLATE_WORK_BYTES >> 20
        )))
    }

    pub fn key(&self) -> Result<()> {
        if spend(&self.keys, 1, KEYS) {
            return Ok(());
        }
        Err(exhausted(format!("makes more than {KEYS} keys")))
    }

    /// Refuses a text of this size. Call it before making one that can outgrow its inputs.
    pub fn fits(&self, bytes: usize) -> Result<()> {
        if bytes <= limits::RENDERED_BYTES {
            return Ok(());
        }
        Err(exhausted(format!("makes more than {} MiB of text", limits::RENDERED_BYTES >> 20)))
    }

    pub fn push(&self, out: &mut String, text: &str) -> Result<()> {
        self.fits(out.len() + text.len())?;
        out.push_str(text);
        Ok(())
    }

    /// Pays for one node of a walk through a value, at `depth` levels down.
    pub fn visit(&self, value: &Value, depth: usize) -> Result<()> {
        if depth > VALUE_DEPTH {
            return Err(Problem::new(format!("a value nests more than {VALUE_DEPTH} levels deep"))
                .hint("look for a map that was `set` into itself"));
        }
        self.work(ITEM_BYTES + value.as_bytes().map_or(0, <[u8]>::len))
    }

    pub fn list(&self, items: impl IntoIterator<Item = Value>) -> Result<Value> {
        self.list_of(ListKind::Any, items)
    }

    pub fn strings<S: Into<Value>>(&self, items: impl IntoIterator<Item = S>) -> Result<Value> {
        let mut strings = Vec::new();
        for item in items {
            let item = item.into();
            self.visit(&item, 0)?;
            strings.push(item);
        }
        self.list_of(ListKind::Strings, strings)
    }

    pub fn list_of(&self, kind: ListKind, from: impl IntoIterator<Item = Value>) -> Result<Value> {
        let mut list = List { items: Vec::new(), kind, depth: 1 };
        for item in from {
            self.work(ITEM_BYTES)?;
            if let Value::List(inner) = &item {
                self.visit(&item, inner.depth)?;
                list.depth = list.depth.max(inner.depth + 1);
            }
            list.items.push(item);
        }
        list.items.shrink_to_fit();
        Ok(Value::List(Rc::new(list)))
    }

    pub fn new_map(&self, of_strings: bool) -> Result<Rc<Map>> {
        self.work(MAP_BYTES)?;
        let map = Rc::new(Map { entries: RefCell::new(Entries::new()), of_strings });
        self.maps.borrow_mut().push(map.clone());
        Ok(map)
    }

    pub fn insert(&self, map: &Map, key: Rc<str>, value: Value) -> Result<()> {
        self.work(ENTRY_BYTES + key.len())?;
        map.entries.borrow_mut().insert(key, value);
        Ok(())
    }

    /// A copy of a map's entries, which stays as it is while the map changes.
    pub fn entries(&self, map: &Map) -> Result<Vec<(Rc<str>, Value)>> {
        let entries = map.entries.borrow();
        self.work(entries.keys().map(|key| ITEM_BYTES + key.len()).sum())?;
        Ok(entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}
