//! Places a graph in columns, so that arrows run from left to right and seldom cross.
//!
//! An arrow that spans several columns gets a lane of its own in each, so it passes no box.

/// The places of two nodes. The first must be ready before the second can be.
pub type Arrow = (usize, usize);

/// A longer arrow gets no lanes, which bounds the work on very large graphs.
const LONGEST: usize = 12;
const SWEEPS: usize = 8;

#[derive(Debug)]
pub struct Layout {
    /// The nodes, in their order, and then the lanes.
    pub slots: Vec<Slot>,
    /// For each arrow, the slots that it joins.
    pub routes: Vec<Vec<usize>>,
}

#[derive(Clone, Debug, Default)]
pub struct Slot {
    pub column: usize,
    /// Of its middle. The top of the highest slot is at 0.
    pub y: f64,
    /// With the space around it.
    height: f64,
    left: Vec<usize>,
    right: Vec<usize>,
}

/// Each of `heights` is that of a node, with the space around it.
pub fn arrange(heights: &[f64], arrows: &[Arrow], lane_height: f64) -> Layout {
    let slot = |column, height| Slot { column, height, ..Slot::default() };
    let placed = columns(heights.len(), arrows).into_iter().zip(heights);
    let mut slots: Vec<_> = placed.map(|(column, height)| slot(column, *height)).collect();

    let mut routes = Vec::new();
    for &(first, then) in arrows {
        let between = slots[first].column + 1..slots[then].column;
        let mut route = vec![first];
        if between.len() <= LONGEST {
            route.extend(slots.len()..slots.len() + between.len());
            slots.extend(between.map(|column| slot(column, lane_height)));
        }
        route.push(then);
        for pair in route.windows(2) {
            slots[pair[0]].right.push(pair[1]);
            slots[pair[1]].left.push(pair[0]);
        }
        routes.push(route);
    }

    let mut members = vec![Vec::new(); slots.iter().map(|slot| slot.column + 1).max().unwrap_or(0)];
    slots.iter().enumerate().for_each(|(place, slot)| members[slot.column].push(place));
    for _ in 0..SWEEPS {
        members.iter_mut().rev().for_each(|column| settle(&mut slots, column, |it| &it.right));
        members.iter_mut().for_each(|column| settle(&mut slots, column, |it| &it.left));
    }

    let top = slots.iter().map(|slot| slot.y - slot.height / 2.0).fold(f64::INFINITY, f64::min);
    slots.iter_mut().for_each(|slot| slot.y -= top);
    Layout { slots, routes }
}

/// Each node stands just left of the first that needs it. Nodes on a cycle stay where they got to.
fn columns(count: usize, arrows: &[Arrow]) -> Vec<usize> {
    let (mut users, mut firsts) = (vec![0usize; count], vec![Vec::new(); count]);
    for &(first, then) in arrows {
        users[first] += 1;
        firsts[then].push(first);
    }

    let mut from_right = vec![0; count];
    let mut free: Vec<_> = (0..count).filter(|&node| users[node] == 0).collect();
    while let Some(node) = free.pop() {
        for &first in &firsts[node] {
            from_right[first] = from_right[first].max(from_right[node] + 1);
            users[first] -= 1;
            free.extend((users[first] == 0).then_some(first));
        }
    }

    let last = from_right.iter().copied().max().unwrap_or(0);
    from_right.iter().map(|distance| last - distance).collect()
}

/// Moves each slot of a column as near to the middle of its neighbours as the others allow.
fn settle(slots: &mut [Slot], column: &mut [usize], neighbours: fn(&Slot) -> &Vec<usize>) {
    let wish = |&place: &usize| match neighbours(&slots[place]).as_slice() {
        [] => (slots[place].y, place),
        all => (all.iter().map(|&it| slots[it].y).sum::<f64>() / all.len() as f64, place),
    };
    let mut wishes: Vec<_> = column.iter().map(wish).collect();
    wishes.sort_by(|a, b| a.0.total_cmp(&b.0));

    // Slots that would overlap form a block, which moves by the mean of their wishes.
    let (mut blocks, mut offsets, mut used) = (Vec::<(f64, usize)>::new(), Vec::new(), 0.0);
    for &(wish, place) in &wishes {
        let offset = used + slots[place].height / 2.0;
        used += slots[place].height;
        offsets.push(offset);
        let (mut sum, mut size) = (wish - offset, 1);
        while let Some(above) = blocks.pop_if(|above| above.0 / above.1 as f64 > sum / size as f64)
        {
            (sum, size) = (sum + above.0, size + above.1);
        }
        blocks.push((sum, size));
    }

    let shifts =
        blocks.iter().flat_map(|&(sum, size)| std::iter::repeat_n(sum / size as f64, size));
    for (rank, shift) in shifts.enumerate() {
        column[rank] = wishes[rank].1;
        slots[column[rank]].y = offsets[rank] + shift;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arrows_step_one_column_to_the_right_and_nothing_overlaps() {
        let pairs = (1..200).flat_map(|node| [(node, node / 2), (node, node / 7)]);
        let layout = arrange(&[50.0; 200], &Vec::from_iter(pairs), 10.0);
        for pair in layout.routes.iter().flat_map(|route| route.windows(2)) {
            assert_eq!(layout.slots[pair[0]].column + 1, layout.slots[pair[1]].column);
        }
        for (place, a) in layout.slots.iter().enumerate() {
            for b in layout.slots[..place].iter().filter(|b| b.column == a.column) {
                assert!((a.y - b.y).abs() > (a.height + b.height) / 2.0 - 0.01);
            }
        }
    }

    #[test]
    fn a_cycle_is_still_laid_out() {
        let layout = arrange(&[50.0; 3], &[(1, 0), (2, 1), (1, 2)], 10.0);
        assert!(layout.slots.iter().all(|slot| slot.y.is_finite()));
    }
}
