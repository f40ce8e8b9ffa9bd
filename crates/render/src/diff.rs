//! A comparison as text, JSON, or an HTML file without any script.

use anyhow::{Result, bail};
use perfmpi_analysis::diff::Comparison;

use crate::blocks::{Block, Blocks, escaped};
use crate::tables::{self, BAR};
use crate::{Format, Page};

const STYLE: &str = include_str!("diff.css");

pub fn render(comparison: &Comparison, format: Format, width: usize) -> Result<String> {
    Ok(match format {
        Format::Text => text(comparison, width),
        Format::Json => serde_json::to_string_pretty(comparison)? + "\n",
        Format::Html => html(comparison),
        Format::Pdf => bail!("a comparison has no PDF"),
    })
}

fn text(comparison: &Comparison, width: usize) -> String {
    let mut page = Page { width, text: String::new() };
    page.line("perfmpi: what changed from A to B");
    tables::diff::sides(&mut page, comparison);
    page.line("");
    comparison.summary.iter().for_each(|sentence| page.paragraph("", sentence));
    if !comparison.warnings.is_empty() {
        page.line("");
        comparison.warnings.iter().for_each(|warning| page.paragraph("! ", warning));
    }
    tables::diff::changes(&mut page, comparison);
    page.text
}

fn element(tag: &str, class: &str, text: &str) -> String {
    format!(r#"<{tag} class="{class}">{}</{tag}>"#, escaped(text))
}

fn table(headings: &[String], rows: &[Vec<String>]) -> String {
    let class = |column: usize| if headings[column].starts_with('<') { "text" } else { "number" };
    let cell = |(column, text): (usize, &String)| match text.chars().all(|c| c == BAR) && !text.is_empty() && column > 0
    {
        true => format!(r#"<td class="bar {}"><i style="width: {}em"></i></td>"#, class(column), text.chars().count()),
        false => element("td", class(column), text),
    };
    let head: String =
        headings.iter().enumerate().map(|(at, it)| element("th", class(at), it.trim_start_matches('<'))).collect();
    let row = |cells: &Vec<String>| format!("<tr>{}</tr>\n", cells.iter().enumerate().map(cell).collect::<String>());
    format!("<table>\n<thead><tr>{head}</tr></thead>\n{}</table>", rows.iter().map(row).collect::<String>())
}

fn html(comparison: &Comparison) -> String {
    let laid_out = |lay_out: fn(&mut Blocks, &Comparison)| -> String {
        let mut blocks = Blocks::default();
        lay_out(&mut blocks, comparison);
        let block = |block: &Block| match block {
            Block::Heading { text } => element("h2", "", text),
            Block::Paragraph { text } => element("p", "hint", text),
            Block::Table { headings, rows } => table(headings, rows),
        };
        blocks.0.iter().map(|it| block(it) + "\n").collect()
    };
    let paragraphs = |class: &str, texts: &[String]| -> String {
        texts.iter().map(|text| element("p", class, text) + "\n").collect()
    };
    let (summary, warnings) = (paragraphs("summary", &comparison.summary), paragraphs("warning", &comparison.warnings));
    let (sides, changes) = (laid_out(tables::diff::sides), laid_out(tables::diff::changes));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
<title>perfmpi comparison</title>
<style>
{STYLE}</style>
</head>
<body>
<h1>What changed from A to B</h1>
{sides}{summary}{warnings}{changes}</body>
</html>
"#
    )
}
