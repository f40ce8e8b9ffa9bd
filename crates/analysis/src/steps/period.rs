//! Finds how many calls make one step.

/// One call in a rank's sequence.
#[derive(Clone, Copy)]
pub struct Token {
    /// Its function and site.
    pub kind: u64,
    /// The same with its peer and size, which tell one layer's gradient from the next.
    pub exact: u64,
    /// The time outside MPI before it, and its own length.
    pub gap_s: f64,
    pub length_s: f64,
}

/// A step may differ from the last in the rest of its calls, as when it also logs or rebuilds its neighbours.
const ALIKE: f64 = 0.75;
const MIN_REPEATS: usize = 3;

/// Most steps hold at least this share of the mean step's work. Repeats that do not are an inner loop of calls.
const LEAST_WORK: f64 = 0.12;
const MAX_IDLE_REPEATS: f64 = 0.35;

/// A rank that is outside MPI for less of its time, such as a manager, is judged by the time that passes.
const COMPUTING: f64 = 0.05;

/// The shortest stretch that repeats and has work in it.
pub fn find(calls: &[Token]) -> Option<usize> {
    let (gaps_s, inside_s) = calls.iter().fold((0.0, 0.0), |sums, call| (sums.0 + call.gap_s, sums.1 + call.length_s));
    let computes = gaps_s >= COMPUTING * (gaps_s + inside_s);
    let work: Vec<f64> = calls.iter().map(|call| call.gap_s + if computes { 0.0 } else { call.length_s }).collect();
    let long_s = 2.0 * work.iter().sum::<f64>() / work.len() as f64;
    let is_long: Vec<u64> = work.iter().map(|&work| u64::from(work > long_s)).collect();
    let search = |symbol: fn(&Token) -> u64| {
        let symbols: Vec<u64> = calls.iter().map(symbol).collect();
        let longest = calls.len() / MIN_REPEATS;
        let mut repeating = (1..=longest).filter(|&period| repeats(&symbols, period)).peekable();
        let shortest = *repeating.peek()?;
        let least = repeating.find(|&period| has_work(&work, period))?;
        // Most of a long inner loop passes both tests, but does not line up.
        let misfits = |&period: &usize| differences(&symbols, period).count() + differences(&is_long, period).count();
        let period = (least..=longest.min(least * 8 / 5)).min_by_key(misfits)?;
        // Work that comes at no fixed place is that of uneven steps, and no sign of an inner loop.
        let is_uneven = least > shortest && differences(&is_long, period).count() as u64 > is_long.iter().sum();
        Some(if is_uneven { shortest } else { period })
    };
    let exact = search(|call| call.exact);
    let loose = search(|call| call.kind);
    // Sizes that change now and then repeat only over many steps.
    exact.filter(|&period| loose.is_none() || MIN_REPEATS * 2 * period <= calls.len()).or(loose)
}

fn differences(symbols: &[u64], period: usize) -> impl Iterator {
    symbols.iter().zip(&symbols[period..]).filter(|(a, b)| a != b)
}

fn repeats(symbols: &[u64], period: usize) -> bool {
    differences(symbols, period).nth(((symbols.len() - period) as f64 * (1.0 - ALIKE)) as usize).is_none()
}

fn has_work(work: &[f64], period: usize) -> bool {
    let repeats: Vec<f64> = work.chunks_exact(period).map(|repeat| repeat.iter().sum()).collect();
    let least = LEAST_WORK * repeats.iter().sum::<f64>() / repeats.len() as f64;
    (repeats.iter().filter(|&&work| work < least).count() as f64) < MAX_IDLE_REPEATS * repeats.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a call, a capital has work before it, and a digit after it is its size.
    fn period(step: impl Fn(usize) -> String) -> Option<usize> {
        let mut calls: Vec<Token> = Vec::new();
        for letter in (0..200).map(step).collect::<String>().bytes() {
            let kind = letter.to_ascii_lowercase().into();
            let gap_s = if letter.is_ascii_uppercase() { 1e-2 } else { 1e-6 };
            match calls.last_mut().filter(|_| letter.is_ascii_digit()) {
                Some(call) => call.exact += 256 * kind,
                None => calls.push(Token { kind, exact: kind, gap_s, length_s: 1e-4 }),
            }
        }
        find(&calls)
    }

    #[test]
    fn a_step_is_the_shortest_repeat_with_work_in_it() {
        assert_eq!(period(|_| "RrsswA".into()), Some(6));
        assert_eq!(period(|_| "Aaaaaaaaaaaaaaaaaaaab".into()), Some(21));
        assert_eq!(period(|step| if step % 20 == 0 { "Ab" } else { "A" }.into()), Some(1));
        assert_eq!(period(|_| "Aaaaaaaaaaaaaaaaaaaa".into()), Some(20));
        assert_eq!(period(|step| if step * step * 7919 % 101 < 25 { "Ab" } else { "ab" }.into()), Some(2));
        assert_eq!(period(|_| "A1A2A3".into()), Some(3));
        assert_eq!(period(|step| format!("G{}b", step * step * 7919 % 101)), Some(2));
    }
}
