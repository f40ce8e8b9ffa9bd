//! One file that holds the page's code, style and data, and needs nothing else.

use std::io::Write;

use anyhow::Result;
use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;
use perfmpi_report::Report;
use perfmpi_report::explore::{Explorer, Part};
use serde::Serialize;
use serde_json::{Value, json};

use crate::blocks::Blocks;
use crate::tables;

const SCRIPT: &str = include_str!("../../../web/dist/page.js");
const STYLE: &str = include_str!("../../../web/dist/page.css");

/// Closer looks are added while the file stays under this.
const MOST_BYTES: usize = 9_500_000;
const MOST_EVENTS: usize = 240_000;

/// The page may load nothing, whatever its data holds. A served one may ask its own server.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

pub fn gzip(value: &impl Serialize) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(4));
    encoder.write_all(&serde_json::to_vec(value)?)?;
    Ok(encoder.finish()?)
}

/// The report, without the lists that grow with the square of the ranks, or with ranks and functions.
pub fn head(explorer: &Explorer) -> Result<Value> {
    const BUSIEST_PAIRS: usize = 20;
    let report = explorer.report;
    let mut ranks = serde_json::to_value(&report.ranks)?;
    for rank in ranks.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        rank.remove("calls");
    }
    let mut gpu_efficiency = Blocks::default();
    tables::offload::efficiency(&mut gpu_efficiency, report);
    let mut cells = Blocks::default();
    crate::notebook::cells(&mut cells, &report.cells);
    Ok(json!({
        "job": report.job, "summary": report.summary, "warnings": report.warnings, "efficiency": report.efficiency,
        "waiting": report.waiting, "steps": report.steps, "calls": report.calls, "sites": report.sites,
        "message_sizes": report.message_sizes, "regions": report.regions, "values": report.values,
        "hosts": report.hosts, "gpus": report.gpus, "ranks": ranks, "pairs": report.busiest_pairs(BUSIEST_PAIRS),
        "worlds": report.worlds, "all_clear": report.all_clear, "findings": report.findings, "phases": report.phases,
        "saturation": report.saturation, "proofs": explorer.proofs()?, "suspects": explorer.suspects(),
        "gpu_efficiency": gpu_efficiency.0, "cells": cells.0,
    }))
}

/// With no `<` in it, no name can end the script element or open a comment.
fn script_element(id: &str, value: &Value) -> String {
    format!(r#"<script id="{id}" type="application/json">{}</script>"#, value.to_string().replace('<', "\\u003c"))
}

/// The page unpacks a block when it first needs it.
fn block(number: usize, value: &impl Serialize) -> Result<String> {
    let packed = base64::prelude::BASE64_STANDARD.encode(gzip(value)?);
    Ok(format!("<script id=\"block-{number}\" type=\"application/gzip\">{packed}</script>\n"))
}

pub fn render(explorer: &Explorer) -> Result<String> {
    let Report { job, timeline, .. } = explorer.report;
    let mut data = script_element("report", &head(explorer)?) + &block(0, &explorer.whole()?)?;
    let mut contents = vec![json!({"kind": "sheet", "from_s": job.from_s, "to_s": job.to_s, "bin_s": timeline.bin_s})];
    for part in explorer.parts(MOST_EVENTS) {
        let (entry, block) = match part {
            Part::Sheet(range) => {
                let sheet = explorer.sheet(range)?;
                let (from_s, to_s, bin_s) = (sheet.timeline.from_s, sheet.timeline.to_s, sheet.timeline.bin_s);
                (
                    json!({"kind": "sheet", "from_s": from_s, "to_s": to_s, "bin_s": bin_s}),
                    block(contents.len(), &sheet)?,
                )
            }
            Part::Events(wanted) => {
                let events = explorer.events(&wanted)?;
                if events.count == 0 {
                    continue;
                }
                let entry = json!({"kind": "events", "from_s": events.from_s, "to_s": events.to_s});
                (entry, block(contents.len(), &events)?)
            }
        };
        if SCRIPT.len() + STYLE.len() + data.len() + block.len() <= MOST_BYTES && !contents.contains(&entry) {
            data += &block;
            contents.push(entry);
        }
    }
    Ok(page(POLICY, &(script_element("contents", &contents.into()) + &data)))
}

/// The page without data, which it then fetches from where it came.
pub fn render_served() -> String {
    page(&format!("{POLICY}; connect-src 'self'"), "")
}

fn page(policy: &str, data: &str) -> String {
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>perfmpi report</title>
<style>{STYLE}</style>
</head>
<body>
<noscript>This page needs JavaScript. perfreport prints the same report as text.</noscript>
{data}
<script>{SCRIPT}</script>
</body>
</html>
"#
    )
}
