//! A model of a current core's branch predictor: a small TAGE, after Seznec and Michaud.

use super::lines::scramble;

/// Of each tagged table, in branches.
const HISTORIES: [u32; 5] = [4, 10, 24, 56, 128];
const INDEX_BITS: u32 = 11;

/// For a branch whose outcomes are numbered: 0 and 1 for a conditional one, and the targets of an indirect jump.
#[derive(Clone, Copy, Default)]
struct Entry {
    tag: u16,
    outcome: u16,
    /// Up to 3. A wrong guess at 0 changes the outcome.
    confidence: u8,
    /// Up to 3. Only an entry at 0 is replaced.
    usefulness: u8,
}

impl Entry {
    fn train(&mut self, outcome: u16) {
        match (self.outcome == outcome, self.confidence) {
            (true, confidence) => self.confidence = (confidence + 1).min(3),
            (false, 0) => self.outcome = outcome,
            (false, confidence) => self.confidence = confidence - 1,
        }
    }
}

pub struct Predictor {
    /// The table without history comes first.
    tables: Vec<Entry>,
    history: u128,
}

impl Default for Predictor {
    fn default() -> Self {
        Self { tables: vec![Entry::default(); (1 + HISTORIES.len()) << INDEX_BITS], history: 0 }
    }
}

impl Predictor {
    /// Learns the outcome, and returns whether it had guessed it.
    pub fn foresees(&mut self, branch: u64, outcome: u16) -> bool {
        let place = |table: usize, hash: u64| (table << INDEX_BITS | (hash >> (64 - INDEX_BITS)) as usize, hash as u16);
        let (base, branch) = (place(0, scramble(branch)).0, scramble(!branch));
        let tagged: [(usize, u16); HISTORIES.len()] = std::array::from_fn(|table| {
            let history = self.history << (128 - HISTORIES[table]);
            place(table + 1, scramble(branch ^ (history >> 64) as u64 ^ (history as u64).wrapping_mul(branch | 1)))
        });
        let matching = |end: usize| tagged[..end].iter().rposition(|&(place, tag)| self.tables[place].tag == tag);
        let longest = matching(tagged.len());
        let entry_of = |table: Option<usize>| table.map_or(base, |table| tagged[table].0);
        let (provider, other) = (entry_of(longest), entry_of(longest.and_then(matching)));
        let Entry { confidence, usefulness, .. } = self.tables[provider];
        let is_right = |place: usize| self.tables[place].outcome == outcome;
        let (provider_is_right, other_is_right) = (is_right(provider), is_right(other));
        // An entry that has just been made has proved nothing yet.
        let is_new = confidence == 0 && usefulness == 0;
        let was_right = if is_new { other_is_right } else { provider_is_right };

        if provider_is_right != other_is_right {
            self.tables[provider].usefulness =
                if provider_is_right { (usefulness + 1).min(3) } else { usefulness.saturating_sub(1) };
        }
        self.tables[provider].train(outcome);
        if is_new && other != provider {
            self.tables[other].train(outcome);
        }
        if !was_right && !provider_is_right {
            self.allocate(&tagged[longest.map_or(0, |table| table + 1)..], outcome);
        }
        self.history = self.history << 1 ^ u128::from(outcome);
        was_right
    }

    fn allocate(&mut self, longer: &[(usize, u16)], outcome: u16) {
        match longer.iter().find(|&&(place, _)| self.tables[place].usefulness == 0) {
            Some(&(place, tag)) => self.tables[place] = Entry { tag, outcome, ..Entry::default() },
            None => longer.iter().for_each(|&(place, _)| self.tables[place].usefulness -= 1),
        }
    }
}
