//! The comparison in sentences.

use anyhow::Result;
use perfmpi_analysis::diff::{self, Compared, Comparison, Measured, Part, REMAINDERS, Side, Unit};
use perfmpi_units::{percent, plural, seconds};

/// A part that explains less of the change is not named.
const MIN_SHARE: f64 = 0.25;

pub fn signed_seconds(change_s: f64) -> String {
    let size = if change_s.abs() < 0.5e-9 { return "0 s".into() } else { seconds(change_s.abs()) };
    format!("{}{size}", if change_s < 0.0 { '-' } else { '+' })
}

pub fn compare(sides: [Side; 2]) -> Result<Comparison> {
    let Measured { mut comparison, has_steps, has_kernels } = diff::compare(&sides)?;
    comparison.summary = summary(&comparison);
    comparison.warnings = warnings(&comparison.a, &comparison.b, has_steps);
    if has_kernels[0] != has_kernels[1] {
        comparison.warnings.push("Only one side has a trace of its kernels, so they are not compared.".into());
    }
    comparison.warnings.extend(warnings_of_runs(&sides));
    Ok(comparison)
}

fn warnings_of_runs(sides: &[Side; 2]) -> Vec<String> {
    let [of_a, of_b] = sides.each_ref().map(|side| side.dataset.manifest.state_and_warnings(side.selection.world).1);
    let a_first = of_a.iter().map(|warning| (if of_b.contains(warning) { "A and B" } else { "A" }, warning));
    let only_b = of_b.iter().filter(|warning| !of_a.contains(warning)).map(|warning| ("B", warning));
    a_first.chain(only_b).map(|(whose, warning)| format!("{whose}: {warning}")).collect()
}

fn summary(comparison: &Comparison) -> Vec<String> {
    let Comparison { a, b, total, per, scaling, parts, .. } = comparison;
    let subject = match per {
        Unit::Step => "A step takes",
        Unit::Run => "The whole takes",
        Unit::Range => "The range takes",
    };
    let direction = if total.change_s < 0.0 { "less" } else { "more" };
    let by = if total.a_s > 0.0 { percent(total.change_s.abs() / total.a_s) } else { seconds(total.change_s.abs()) };
    let verdict = match (total.within_noise, total.noise_s.map(seconds)) {
        (Some(true), Some(noise)) => format!("That is within the noise of {noise}."),
        (Some(true), None) => "That is within the noise.".into(),
        (_, Some(noise)) => format!("That is {by} {direction}, and beyond the noise of {noise}."),
        (_, None) => format!("That is {by} {direction}. There are too few steps to tell it from noise."),
    };
    let mut sentences =
        vec![format!("{subject} {} in A and {} in B. {verdict}", seconds(total.a_s), seconds(total.b_s))];

    let leading = |parts: &Option<Vec<Part>>, noun: &str| {
        let explains = |part: &&Part| part.change_s / total.change_s >= MIN_SHARE && part.within_noise != Some(true);
        let part = parts
            .as_ref()
            .filter(|parts| parts.len() > 1)?
            .iter()
            .filter(|it| !REMAINDERS.contains(&it.name.as_str()))
            .find(explains)?;
        Some(format!("{noun}{} ({})", part.name, signed_seconds(part.change_s)))
    };
    let named = [
        (&parts.activity, ""),
        (&parts.ranks, ""),
        (&parts.calls, ""),
        (&parts.regions, "region "),
        (&parts.lines, ""),
        (&parts.kernels, "kernel "),
    ];
    let named: Vec<String> = named.into_iter().filter_map(|(parts, noun)| leading(parts, noun)).collect();
    if total.within_noise != Some(true) && !named.is_empty() {
        sentences.push(format!(
            "Of the {}, the largest parts are: {}.",
            signed_seconds(total.change_s),
            named.join("; ")
        ));
    }
    sentences.extend(scaling.as_ref().and_then(|scaling| {
let strong = percent(scaling.strong.efficiency?);
let weak = percent(scaling.weak.efficiency?);
let from = plural(a.ranks as usize, "rank");
let to = b.ranks;
        Some(format!("From {from} to {to}, the scaling efficiency is {strong} if the work in all is the same, or {weak} if each rank's is."))
    }));
    sentences
}

fn warnings(a: &Compared, b: &Compared, has_steps: [bool; 2]) -> Vec<String> {
    let how = |side: &Compared| side.counted_by.map_or("marked".into(), |function| format!("counted by {function}"));
    let without = match has_steps {
        [true, true] => None,
        [false, false] => Some("Neither side has steps"),
        [false, true] => Some("A has no steps"),
        [true, false] => Some("B has no steps"),
    };
    let whole = without.map(|what| {
        format!("{what}, so whole times are compared, which is fair only if both did the same work. perfmpi_step() or an NVTX range named step marks them.")
    });
    let unlike = (how(a) != how(b))
        .then(|| format!("A's steps are {} and B's {}. Check that they are the same thing.", how(a), how(b)));
    whole.into_iter().chain(unlike).collect()
}
