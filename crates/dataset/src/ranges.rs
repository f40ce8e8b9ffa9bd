//! Sets of ranks or cores, written as `0-3,8`.

use std::ops::RangeInclusive;

pub fn format(numbers: impl IntoIterator<Item = u32>) -> String {
    let mut numbers: Vec<u32> = numbers.into_iter().collect();
    numbers.sort_unstable();
    numbers.dedup();
    let run = |run: &[u32]| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() };
    numbers.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join(",")
}

/// `rank 3` or `ranks 1-4,7`, cut short if it would fill a line.
pub fn name_ranks(ranks: &[u32]) -> String {
    const MAX_LENGTH: usize = 48;
    let list = format(ranks.iter().copied());
    match list.get(..MAX_LENGTH).and_then(|start| start.rsplit_once(',')) {
        _ if ranks.len() == 1 => format!("rank {list}"),
        Some((start, _)) => format!("ranks {start},... ({} in all)", ranks.len()),
        None => format!("ranks {list}"),
    }
}

/// Items may be set apart by commas or spaces, and a range's dash may be a typographic one.
pub fn parse(text: &str) -> Result<Vec<RangeInclusive<u32>>, String> {
    let text = text.split(['-', '–']).map(str::trim).collect::<Vec<_>>().join("-");
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let range = first.parse().and_then(|first| Ok(first..=last.parse()?)).ok().filter(|range| !range.is_empty());
        range.ok_or_else(|| format!("{item:?} is neither a number nor a rising range such as 0-3"))
    };
    text.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty()).map(range).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_are_written_and_read_as_people_type_them() {
        assert_eq!(format([8, 0, 1, 2, 2, 3, 10, 11]), "0-3,8,10-11");
        for typed in ["0-3,8", " 0 - 3, 8,", "0–3 8"] {
            assert_eq!(parse(typed), Ok(vec![0..=3, 8..=8]));
        }
        assert!(["3-1", "a", "-1", "1-2-3"].iter().all(|typed| parse(typed).is_err()));
    }

    #[test]
    fn a_long_list_is_cut_between_items() {
        let even: Vec<u32> = (0..100).step_by(2).collect();
        assert_eq!(name_ranks(&even), "ranks 0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30,32,... (50 in all)");
        assert_eq!(name_ranks(&[3]), "rank 3");
    }
}
