//! One file that holds the page's code, style and data, and needs nothing else.

use perfmpi_analysis::Report;
use perfmpi_analysis::report::{Matrix, Pair, Timeline};
use serde::Serialize;

const SCRIPT: &str = include_str!("../../web/dist/page.js");
const STYLE: &str = include_str!("../../web/page.css");

const BUSIEST_PAIRS: usize = 20;

/// The page may load nothing, whatever its data holds.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

#[derive(Serialize)]
struct PageData<'a> {
    report: serde_json::Value,
    matrix: &'a Matrix,
    timeline: &'a Timeline,
}

pub fn render(report: &Report) -> serde_json::Result<String> {
    // Every pair of a large job would swell the page, and the matrix already shows them.
    let busiest: Vec<&Pair> = report.busiest_pairs(BUSIEST_PAIRS);
    let shown = serde_json::json!({
        "job": report.job, "summary": report.summary, "warnings": report.warnings, "efficiency": report.efficiency,
        "time": report.time, "waiting": report.waiting, "steps": report.steps, "calls": report.calls,
        "sites": report.sites, "message_sizes": report.message_sizes, "regions": report.regions,
        "values": report.values, "hosts": report.hosts, "gpus": report.gpus, "ranks": report.ranks, "pairs": busiest,
        "worlds": report.worlds, "all_clear": report.all_clear, "findings": report.findings, "phases": report.phases,
    });
    // With no `<` in it, no name can end the script element or open a comment.
    let data = serde_json::to_string(&PageData { report: shown, matrix: &report.matrix, timeline: &report.timeline })?
        .replace('<', "\\u003c");
    Ok(format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<link rel="icon" href="data:,">
<title>perfmpi report</title>
<style>{STYLE}</style>
</head>
<body>
<noscript>This page needs JavaScript. perfreport prints the same report as text.</noscript>
<script id="data" type="application/json">{data}</script>
<script>{SCRIPT}</script>
</body>
</html>
"#
    ))
}
