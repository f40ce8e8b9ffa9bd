//! Answers one request.

use std::collections::BTreeMap;

use anyhow::Result;
use perfmpi_analysis::explore::{Range, Wanted};
use perfmpi_dataset::ranges;
use perfmpi_views::html::{self, gzip};
use serde_json::json;
use tiny_http::{Header, Method, Request, Response};

use super::source::Source;

const MOST_EVENTS: usize = 120_000;
const MOST_RANKS: usize = 64;

/// 30 years.
const LATEST_S: f64 = 1e9;

enum Answer {
    Page,
    Data(Vec<u8>),
    Refusal(u16, String),
}

type Query<'a> = BTreeMap<&'a str, &'a str>;

pub fn answer(request: Request, token: &str, source: &Source) {
    let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
    let query: Query = query.split('&').filter_map(|pair| pair.split_once('=')).collect();
    let answer = if !query.get("token").is_some_and(|given| is_same_secret(given, token)) {
        Answer::Refusal(403, "This address needs its token. Open the whole link that perfreport printed.".into())
    } else if !matches!(request.method(), Method::Get | Method::Head) {
        Answer::Refusal(405, "Only GET is served.".into())
    } else {
        route(path, &query, source).unwrap_or_else(|error| Answer::Refusal(422, format!("{error:#}")))
    };
    let (status, body, headers): (u16, Vec<u8>, &[(&str, &str)]) = match answer {
        Answer::Page => (200, html::render_served().into(), &[("Content-Type", "text/html; charset=utf-8")]),
        Answer::Data(packed) => (200, packed, &[("Content-Type", "application/json"), ("Content-Encoding", "gzip")]),
        Answer::Refusal(status, why) => (status, (why + "\n").into(), &[("Content-Type", "text/plain; charset=utf-8")]),
    };
    let mut response = Response::from_data(body).with_status_code(status);
    let always = [("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff"), ("X-Frame-Options", "DENY")];
    for header in headers.iter().chain(&always).filter_map(|&(name, value)| Header::from_bytes(name, value).ok()) {
        response.add_header(header);
    }
    // The browser may have moved on.
    let _ = request.respond(response);
}

/// Takes as long wherever the two differ.
fn is_same_secret(given: &str, token: &str) -> bool {
    given.len() == token.len() && given.bytes().zip(token.bytes()).fold(0, |differs, (a, b)| differs | (a ^ b)) == 0
}

fn route(path: &str, query: &Query, source: &Source) -> Result<Answer> {
    let time = |name: &str| query.get(name)?.parse::<f64>().ok().filter(|time_s| (0.0..LATEST_S).contains(time_s));
    let range: Option<Range> = time("from").zip(time("to")).filter(|(from_s, to_s)| from_s < to_s);
    Ok(Answer::Data(match (path, range) {
        ("/", _) => return Ok(Answer::Page),
        ("/api/state", _) => gzip(&json!({"edition": source.edition().number, "end_s": source.end_s()}))?,
        ("/api/report", _) => source.edition().packed.clone(),
        ("/api/sheet", Some(range)) => gzip(&source.sheet(range)?)?,
        ("/api/events", Some(range)) => {
            let named = ranges::parse(query.get("ranks").unwrap_or(&"")).map_err(anyhow::Error::msg)?;
            let near_s = time("near").unwrap_or(range.0.midpoint(range.1));
            source.explore(range, |explorer, _| {
                let named = named.iter().cloned().flatten().take(MOST_RANKS);
                let ranks = named.chain(explorer.suspects()).collect();
                gzip(&explorer.events(&Wanted { range, near_s, ranks, most: MOST_EVENTS })?)
            })?
        }
        ("/api/sheet" | "/api/events", None) => {
            return Ok(Answer::Refusal(400, "Give from and to, in seconds, and in that order.".into()));
        }
        _ => return Ok(Answer::Refusal(404, "There is no such page.".into())),
    }))
}
