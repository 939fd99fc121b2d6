//! Maps. `set`, `unset` and the merges change their first argument, for all who hold it.

use super::{Call, Function, Map, Result, Run, Value, fixed, variadic};

pub const FUNCTIONS: &[Function] = &[
    variadic("dict", 0, |c| {
        let map = c.run.new_map(false)?;
        let mut args = c.args.iter();
        while let Some(key) = args.next() {
            c.run.insert(&map, c.show(key)?.into(), args.next().cloned().unwrap_or("".into()))?;
        }
        Ok(Value::Map(map))
    }),
    fixed("set", 3, |c| {
        let Value::Map(map) = c.value(0) else { return Err(c.wrong(0, "a map")) };
        c.run.insert(map, c.str(1)?.into(), c.value(2).clone())?;
        Ok(c.value(0).clone())
    }),
    fixed("unset", 2, |c| {
        let map = c.map(0)?;
        map.entries.borrow_mut().remove(c.str(1)?);
        Ok(Value::Map(map))
    }),
    fixed("hasKey", 2, |c| Ok(c.map(0)?.get(c.str(1)?).is_some().into())),
    variadic("pluck", 1, |c| {
        c.run.work(c.str(0)?.len().saturating_mul(c.args.len()))?;
        let found = (1..c.args.len()).map(|i| Ok(c.map(i)?.get(c.str(0)?)));
        c.run.list(found.collect::<Result<Vec<_>>>()?.into_iter().flatten())
    }),
    variadic("keys", 0, |c| {
        let maps = (0..c.args.len()).map(|i| c.run.entries(&*c.map(i)?));
        let entries = maps.collect::<Result<Vec<_>>>()?.into_iter().flatten();
        c.run.strings(entries.map(|(key, _)| Value::Str(key)))
    }),
    fixed("values", 1, |c| c.run.list(c.run.entries(&*c.map(0)?)?.into_iter().map(|(_, v)| v))),
    variadic("pick", 1, |c| select(c, true)),
    variadic("omit", 1, |c| select(c, false)),
    variadic("merge", 1, |c| merge_all(c, false)),
    variadic("mergeOverwrite", 1, |c| merge_all(c, true)),
];

fn select(c: &Call, listed: bool) -> Result<Value> {
    let keys: std::collections::BTreeSet<&str> =
        (1..c.args.len()).map(|i| c.str(i)).collect::<Result<_>>()?;
    let selected = c.run.new_map(false)?;
    for (key, value) in c.run.entries(&*c.map(0)?)? {
        if keys.contains(&*key) == listed {
            c.run.insert(&selected, key, value)?;
        }
    }
    Ok(Value::Map(selected))
}

fn merge_all(c: &Call, overwrite: bool) -> Result<Value> {
    let target = c.map(0)?;
    for i in 1..c.args.len() {
        merge(c.run, &target, &*c.map(i)?, overwrite, 0)?;
    }
    Ok(Value::Map(target))
}

/// Maps merge in depth. Without `overwrite`, only absent and empty values are filled.
fn merge(run: &Run, target: &Map, source: &Map, overwrite: bool, depth: usize) -> Result<()> {
    for (key, new) in run.entries(source)? {
        run.visit(&new, depth)?;
        let old = target.get(&key).filter(Value::is_true);
        match (&old, &new) {
            (Some(Value::Map(old)), Value::Map(new)) => merge(run, old, new, overwrite, depth + 1)?,
            (Some(_), Value::Map(_)) => {}
            _ if overwrite || (old.is_none() && !new.is_nil()) => run.insert(target, key, new)?,
            _ => {}
        }
    }
    Ok(())
}
