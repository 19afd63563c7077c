//! A set of numbers that mostly come in order, such as the offsets of a stream's bytes.

use std::ops::Range;

/// Past this many, the oldest hole is taken to stay open.
const MAX_HOLES: usize = 1024;

#[derive(Default)]
pub struct Ranges(Vec<Range<i64>>);

impl Ranges {
    /// Gives how many of the numbers were there already.
    pub fn add(&mut self, new: Range<i64>) -> u64 {
        let all = &mut self.0;
        if let Some(last) = all.last_mut().filter(|last| last.end == new.start) {
            last.end = new.end;
            return 0;
        }
        let first = all.partition_point(|old| old.end < new.start);
        let after = all.partition_point(|old| old.start <= new.end);
        let (mut merged, mut repeated) = (new.clone(), 0);
        for old in all.drain(first..after) {
            repeated += old.end.min(new.end) - old.start.max(new.start);
            merged = merged.start.min(old.start)..merged.end.max(old.end);
        }
        all.insert(first, merged);
        if all.len() > MAX_HOLES {
            all[0].start = all.remove(0).start;
        }
        repeated as u64
    }

    pub fn contains(&self, numbers: Range<i64>) -> bool {
        let after = self.0.partition_point(|old| old.start <= numbers.start);
        (self.0[..after].last()).is_some_and(|old| old.end >= numbers.end)
    }

    /// From the least number to one past the greatest.
    pub fn extent(&self) -> Option<Range<i64>> {
        Some(self.0.first()?.start..self.0.last()?.end)
    }

    /// The memory that it takes on the heap.
    pub fn held_bytes(&self) -> usize {
        self.0.capacity() * size_of::<Range<i64>>()
    }
}
