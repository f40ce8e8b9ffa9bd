//! The tables of a comparison.

use perfmpi_analysis::diff::{Compared, Comparison, Part, Scaling, ScalingTree, Unit};
use perfmpi_report::diff::signed_seconds;
use perfmpi_units::{amount, percent, plural, seconds};

use super::{Layout, bar, or_dash};

const BAR_WIDTH: usize = 6;

pub fn sides(page: &mut impl Layout, comparison: &Comparison) {
    for (letter, Compared { name, ranks, from_s, to_s, steps, counted_by, .. }) in
        [("A", &comparison.a), ("B", &comparison.b)]
    {
        let (ranks, from, to) = (plural(*ranks as usize, "rank"), seconds(from_s.max(0.0)), seconds(*to_s));
        let unit = if comparison.per == Unit::Range { "ranges" } else { "steps" };
        let steps = steps.map(|steps| format!(", {} {unit}", amount(steps))).unwrap_or_default();
        let how = counted_by.map(|beat| format!(" counted by {beat}")).unwrap_or_default();
        page.paragraph("", &format!("{letter} is {name}: {ranks}, from {from} to {to}{steps}{how}."));
    }
}

pub fn changes(page: &mut impl Layout, comparison: &Comparison) {
    comparison.scaling.iter().for_each(|found| scaling(page, comparison, found));
    let parts = &comparison.parts;
    let breakdowns = [
        ("By activity", &parts.activity),
        ("By rank: its own time, and the waiting that it causes", &parts.ranks),
        ("By MPI function", &parts.calls),
        ("By line", &parts.lines),
        ("By region of the main thread, without those inside it", &parts.regions),
        ("By kernel, on the mean GPU", &parts.kernels),
    ];
    for (title, parts) in
        breakdowns.into_iter().filter_map(|(title, parts)| Some((title, parts.as_ref().filter(|it| it.len() > 1)?)))
    {
        page.heading(title);
        breakdown(page, parts, &comparison.total);
    }
    page.heading("How to read this");
    let unit = match comparison.per {
        Unit::Step => "one step",
        Unit::Run => "the whole",
        Unit::Range => "one range",
    };
    page.paragraph(
        "  ",
        &format!("Times are those of the mean rank for {unit}, and each table adds up to the total. A change with ~ is within the noise."),
    );
}

fn breakdown<L: Layout>(page: &mut L, parts: &[Part], total: &Part) {
    let (shown, rest) = parts.split_at(if parts.len() > L::MOST_ROWS + 1 { L::MOST_ROWS } else { parts.len() });
    let sum = |time: fn(&Part) -> f64| rest.iter().map(time).sum();
    let others = (!rest.is_empty()).then(|| Part {
        name: format!("({} more)", rest.len()),
        a_s: sum(|part| part.a_s),
        b_s: sum(|part| part.b_s),
        change_s: sum(|part| part.change_s),
        noise_s: None,
        within_noise: None,
    });
    let all = || shown.iter().chain(&others).chain([total]);
    let largest_s = all().map(|part| part.change_s.abs()).fold(f64::MIN_POSITIVE, f64::max);
    let row = |part: &Part| {
        let is_noise = part.within_noise == Some(true);
        let towards =
            |sign: f64| bar(if is_noise { 0.0 } else { (sign * part.change_s / largest_s).max(0.0) }, BAR_WIDTH);
        let time = |time_s: f64| if time_s < -1e-9 { signed_seconds(time_s) } else { seconds(time_s.max(0.0)) };
        let change = format!("{}{}", if is_noise { "~ " } else { "" }, signed_seconds(part.change_s));
        [part.name.clone(), time(part.a_s), time(part.b_s), change, towards(-1.0), towards(1.0)]
    };
    page.table(["<", "A", "B", "change", "less", "<more"], all().map(row));
}

fn scaling(page: &mut impl Layout, Comparison { a, b, .. }: &Comparison, Scaling { strong, weak }: &Scaling) {
    page.heading("Scaling of B, against A");
    let row = |name: &str, of: fn(&ScalingTree) -> Option<f64>| {
        [name.into(), or_dash(of(strong), percent), or_dash(of(weak), percent)]
    };
    let rows = [
        row("Scaling efficiency", |tree| tree.efficiency),
        row("Computation scalability", |tree| tree.computation),
        row("Global efficiency", |tree| tree.global),
    ];
    page.table(["<", "same work in all", "same work a rank"], rows);
    if let Some((a, b)) = a.parallel_efficiency.zip(b.parallel_efficiency) {
        page.paragraph("  ", &format!("The parallel efficiency is {} in A and {} in B.", percent(a), percent(b)));
    }
}
