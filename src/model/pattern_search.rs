//! Finds where each of many patterns matches, in one pass over a text.
//!
//! An automaton waits for each step's memory read before it can take the next. So a long text is read
//! in several lanes at once, whose reads overlap. Each lane starts as if no match were under way, and its
//! start is then read again from the true state, until the two agree.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::{Arc, Weak};

use memchr::{memchr, memrchr};
use parking_lot::Mutex;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::hybrid::{CacheError, LazyStateID};
use regex_automata::util::{start, syntax};
use regex_automata::{MatchKind, nfa::thompson};

/// A bit for each pattern, by its place in the list.
pub type PatternSet = u32;

const LANES: usize = 8;
/// Matches are noted by the block that holds their last byte.
const BLOCK_BYTES: usize = 32;
/// The most that one reader keeps of an automaton's states, which are built as texts need them.
/// Varied source code needs 5 to 8 MiB for the redactor's patterns.
const MAX_CACHE_BYTES: usize = 12 << 20;

/// Patterns that match bytes. A list that does not compile matches everywhere.
pub struct PatternSearch {
    patterns: Vec<String>,
    dfa: Option<DFA>,
    /// The latest is used first, so there are only as many as there have been readers at once.
    idle: Mutex<Vec<States>>,
}

struct States {
    cache: Box<Cache>,
    start: LazyStateID,
}

impl States {
    fn new(dfa: &DFA) -> Option<Self> {
        let mut cache = Box::new(dfa.create_cache());
        let start = dfa.start_state(&mut cache, &start::Config::new()).ok()?;
        Some(Self { cache, start })
    }
}

impl PatternSearch {
    /// All who search for the same patterns share one automaton, and the states that it has built.
    pub fn shared(patterns: &[String]) -> Arc<Self> {
        static IN_USE: Mutex<Vec<Weak<PatternSearch>>> = Mutex::new(Vec::new());
        let mut in_use = IN_USE.lock();
        in_use.retain(|search| search.strong_count() > 0);
        let found = in_use.iter().filter_map(Weak::upgrade).find(|it| it.patterns == patterns);
        found.unwrap_or_else(|| {
            let new = Arc::new(Self::with_capacity(patterns, MAX_CACHE_BYTES));
            in_use.push(Arc::downgrade(&new));
            new
        })
    }

    fn with_capacity(patterns: &[String], cache_bytes: usize) -> Self {
        // The library must not empty a full cache by itself, since each lane holds a state of it.
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .cache_capacity(cache_bytes)
            .minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder()
            .configure(config)
            .syntax(syntax::Config::new().unicode(false).utf8(false))
            .thompson(thompson::Config::new().utf8(false))
            .build_many(patterns);
        let dfa = dfa.ok().filter(|_| patterns.len() <= PatternSet::BITS as usize);
        Self { patterns: patterns.to_vec(), dfa, idle: Mutex::default() }
    }

    /// Takes a cache of states, for as many texts as there are to read.
    pub fn reader(&self) -> Reader<'_> {
        let idle = self.idle.lock().pop();
        let states = RefCell::new(idle.or_else(|| States::new(self.dfa.as_ref()?)));
        Reader { search: self, states, was_emptied: Cell::new(false) }
    }
}

impl std::fmt::Debug for PatternSearch {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("PatternSearch")
    }
}

pub struct Reader<'a> {
    search: &'a PatternSearch,
    states: RefCell<Option<States>>,
    was_emptied: Cell<bool>,
}

impl Reader<'_> {
    /// Building states is slow. So once the texts have filled the cache twice, each matches everywhere.
    #[inline]
    pub fn hits(&self, text: &str) -> Hits {
        let mut states = self.states.borrow_mut();
        while let (Some(dfa), Some(States { cache, start })) = (&self.search.dfa, &mut *states) {
            let hits = Hits { all: 0, blocks: Vec::new(), length: text.len() };
            let mut run = Run { dfa, cache, hits };
            if run.text(*start, text.as_bytes()).is_ok() {
                return run.hits;
            }
            *states = if self.was_emptied.replace(true) { None } else { States::new(dfa) };
        }
        Hits { all: PatternSet::MAX, blocks: Vec::new(), length: text.len() }
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.search.idle.lock().extend(self.states.take());
    }
}

struct Run<'a> {
    dfa: &'a DFA,
    cache: &'a mut Cache,
    hits: Hits,
}

impl Run<'_> {
    #[inline]
    fn text(&mut self, start: LazyStateID, text: &[u8]) -> Result<(), CacheError> {
        const SHORT_LANE: usize = 32;
        let (mut state, mut at) = (start, 0);
        if text.len() >= LANES * SHORT_LANE {
            (state, at) = self.lanes::<512>(start, state, text, at)?;
            (state, at) = self.lanes::<SHORT_LANE>(start, state, text, at)?;
        }
        while at < text.len() {
            state = self.step(state, text[at], at)?;
            at += 1;
        }
        let last = self.dfa.next_eoi_state(self.cache, state)?;
        if last.is_match() {
            self.note(last, at);
        }
        Ok(())
    }

    /// Reads on from `at` while there is text for every lane. Returns the state and the place it reached.
    #[inline(never)]
    fn lanes<const BYTES: usize>(
        &mut self,
        start: LazyStateID,
        mut state: LazyStateID,
        text: &[u8],
        mut at: usize,
    ) -> Result<(LazyStateID, usize), CacheError> {
        for lanes in text[at..].as_chunks::<BYTES>().0.as_chunks::<LANES>().0 {
            let (mut ends, mut column) = ([start; LANES], 0);
            while column < BYTES {
                column = step_until_tagged(self.dfa, self.cache, lanes, &mut ends, column);
                if column < BYTES {
                    for (lane, end) in ends.iter_mut().enumerate() {
                        *end = self.step(*end, lanes[lane][column], at + lane * BYTES + column)?;
                    }
                    column += 1;
                }
            }
            for (lane, end) in lanes.iter().zip(ends) {
                let (mut assumed, mut column) = (start, 0);
                while assumed != state && column < BYTES {
                    assumed = self.dfa.next_state(self.cache, assumed, lane[column])?;
                    state = self.step(state, lane[column], at + column)?;
                    column += 1;
                }
                if assumed == state {
                    state = end;
                }
                at += BYTES;
            }
        }
        Ok((state, at))
    }

    #[inline(always)]
    fn step(&mut self, from: LazyStateID, byte: u8, at: usize) -> Result<LazyStateID, CacheError> {
        let state = self.dfa.next_state(self.cache, from, byte)?;
        if state.is_match() {
            self.note(state, at);
        }
        Ok(state)
    }

    /// The automaton reports a match at the byte after it, which is at `end`.
    #[inline(never)]
    fn note(&mut self, state: LazyStateID, end: usize) {
        let Hits { all, blocks, length } = &mut self.hits;
        if blocks.is_empty() && *length > BLOCK_BYTES {
            *blocks = vec![0; length.div_ceil(BLOCK_BYTES)];
        }
        for index in 0..self.dfa.match_len(self.cache, state) {
            let pattern = 1 << self.dfa.match_pattern(self.cache, state, index).as_u32();
            *all |= pattern;
            if let Some(block) = blocks.get_mut(end.saturating_sub(1) / BLOCK_BYTES) {
                *block |= pattern;
            }
        }
    }
}

/// Steps every lane while none meets a match or a state that is yet to be built. Returns that column.
#[inline(never)]
fn step_until_tagged<const BYTES: usize>(
    dfa: &DFA,
    cache: &Cache,
    lanes: &[[u8; BYTES]; LANES],
    states: &mut [LazyStateID; LANES],
    mut column: usize,
) -> usize {
    if states.iter().any(LazyStateID::is_tagged) {
        return column;
    }
    while column < BYTES {
        let (mut next, mut lane) = (*states, 0);
        while lane < LANES {
            next[lane] = dfa.next_state_untagged(cache, next[lane], lanes[lane][column]);
            if next[lane].is_tagged() {
                return column;
            }
            lane += 1;
        }
        *states = next;
        column += 1;
    }
    column
}

/// Where the patterns may match in a text. No match is missing, but not each that is noted is real.
pub struct Hits {
    all: PatternSet,
    /// Empty if `all` holds for every block.
    blocks: Vec<PatternSet>,
    length: usize,
}

impl Hits {
    pub fn anywhere(&self) -> PatternSet {
        self.all
    }

    /// The patterns with a match whose last byte is in the range.
    #[inline]
    pub fn within(&self, range: Range<usize>) -> PatternSet {
        if self.blocks.is_empty() || range.start == 0 && range.end >= self.length {
            return self.all;
        }
        self.blocks[self.blocks_of(&range)].iter().fold(0, |all, block| all | block)
    }

    /// The lines that may hold the last byte of a match, cut to `range`, in order and apart.
    /// Each starts at the line break before it.
    pub fn lines<'a>(
        &'a self,
        text: &'a str,
        range: Range<usize>,
        patterns: PatternSet,
    ) -> impl Iterator<Item = Range<usize>> + 'a {
        let is_everywhere = self.blocks.is_empty() && self.all & patterns != 0;
        let blocks = self.blocks_of(&range).filter(move |at| self.blocks[*at] & patterns != 0);
        let (text, mut done, end) = (text.as_bytes(), range.start, range.end);
        let lines = blocks.filter_map(move |block| {
            let from = (block * BLOCK_BYTES).max(done);
            let to = Some(end.min((block + 1) * BLOCK_BYTES)).filter(|to| *to > from)?;
            let start = done + memrchr(b'\n', text.get(done..from)?).unwrap_or(0);
            done = memchr(b'\n', text.get(to..end)?).map_or(end, |at| to + at);
            Some(start..done)
        });
        is_everywhere.then_some(range).into_iter().chain(lines)
    }

    fn blocks_of(&self, range: &Range<usize>) -> Range<usize> {
        let end = range.end.div_ceil(BLOCK_BYTES).min(self.blocks.len());
        (range.start / BLOCK_BYTES).min(end)..end
    }
}

#[cfg(test)]
mod tests;
