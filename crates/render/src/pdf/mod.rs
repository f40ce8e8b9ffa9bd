//! The report as a PDF, of one job or of several. Its plots are vectors, and its text is text.

mod contents;
mod document;
mod flow;
mod font;
mod glossary;
mod grades;
mod heat_map;
mod job;
mod paint;

use anyhow::{Result, anyhow};
use krilla::destination::XyzDestination;
use krilla::geom::Point;
use krilla::metadata::Metadata;
use krilla::outline::{Outline, OutlineNode};
use krilla::page::PageSettings;
use perfmpi_report::explore::Explorer;

use self::flow::{Chapter, Flow, MARGIN, PAPER_HEIGHT, PAPER_WIDTH, Page, WIDTH};
use self::glossary::Glossary;
use crate::drawing::{Anchor, TICK};
use crate::escape::printable;

#[derive(Default)]
pub struct Pdf {
    jobs: Flow,
    contents: Vec<contents::Entry>,
    glossary: Glossary,
}

impl Pdf {
    pub fn add(&mut self, explorer: &Explorer) -> Result<()> {
        let first_page = self.jobs.pages.len();
        job::draw(&mut self.jobs, explorer)?;
        self.contents.push(contents::Entry::new(explorer.report, first_page));
        self.glossary.add_terms_of(explorer.report);
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.glossary.draw(&mut self.jobs);
        let mut flow = contents::lay_out(&self.contents);
        flow.append(self.jobs);

        let mut document = krilla::Document::new();
        let page_count = flow.pages.len();
        for (index, page) in flow.pages.iter_mut().enumerate() {
            draw_footer(page, &format!("{} of {page_count}", index + 1));
            let settings = PageSettings::from_wh(PAPER_WIDTH, PAPER_HEIGHT).unwrap_or_default();
            paint::paint(&page.drawing, &mut document.start_page_with(settings).surface());
        }
        document.set_metadata(metadata(&flow.chapters[0].title));
        document.set_outline(outline(&flow.chapters));
        document.finish().map_err(|error| anyhow!("cannot make the PDF: {error:?}"))
    }
}

fn draw_footer(Page { drawing, footer }: &mut Page, number: &str) {
    let baseline = PAPER_HEIGHT - 28.0;
    let title = drawing.font.fit(&format!("perfmpi · {footer}"), TICK, WIDTH - 60.0);
    drawing.text((MARGIN, baseline), Anchor::Start, &title, TICK);
    drawing.text((MARGIN + WIDTH, baseline), Anchor::End, number, TICK);
}

fn metadata(title: &str) -> Metadata {
    let creator = format!("perfmpi {}", env!("CARGO_PKG_VERSION"));
    Metadata::new().title(printable(title)).creator(creator).language("en".into())
}

fn outline(chapters: &[Chapter]) -> Outline {
    let mut outline = Outline::new();
    for chapter in chapters {
        let top_of_page = XyzDestination::new(chapter.page, Point::from_xy(0.0, 0.0));
        outline.push_child(OutlineNode::new(printable(&chapter.title), top_of_page));
    }
    outline
}
