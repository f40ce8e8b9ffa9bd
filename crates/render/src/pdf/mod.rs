//! The report as a PDF, of one job or of several. Its plots are vectors, and its text is text.

mod axis;
mod flow;
mod font;
mod glossary;
mod grades;
mod job;
mod map;
mod plots;
mod sheet;

use anyhow::{Result, anyhow};
use krilla::Document;
use krilla::destination::XyzDestination;
use krilla::geom::Point;
use krilla::metadata::Metadata;
use krilla::outline::{Outline, OutlineNode};
use krilla::page::PageSettings;
use perfmpi_analysis::saturation::Verdict;
use perfmpi_report::explore::Explorer;
use perfmpi_units::{energy, percent, seconds};

use self::flow::{Flow, MARGIN, PAPER, WIDTH};
use self::glossary::Glossary;
use self::sheet::{LEFT, RIGHT, TICK};
use crate::printable;
use crate::tables::{Layout, or_dash};

#[derive(Default)]
pub struct Pdf {
    jobs: Flow,
    /// A row for each job, which lacks its page.
    overview: Vec<[String; 9]>,
    glossary: Glossary,
}

impl Pdf {
    pub fn add(&mut self, explorer: &Explorer) -> Result<()> {
        job::draw(&mut self.jobs, explorer)?;
        let (report, job) = (explorer.report, &explorer.report.job);
        let graded = |verdict: &Verdict| Some(format!("{} {}", percent(verdict.mean?), verdict.grade?.word()));
        let saturation = report.saturation.as_ref();
        self.overview.push([
            job::title(job),
            or_dash(job::date(job), |date| date[..16].to_owned()),
            seconds(job.duration_s),
            job.ranks.to_string(),
            or_dash(saturation, |it| it.gpus.len().to_string()),
            or_dash(saturation.and_then(|it| graded(&it.utilisation)), |words| words),
            or_dash(saturation.and_then(|it| graded(&it.arithmetic)), |words| words),
            or_dash(saturation.and_then(|it| it.energy_j), energy),
            String::new(),
        ]);
        self.glossary.learn(report);
        Ok(())
    }

    /// If it is to take so many pages.
    fn front(&self, pages: usize) -> Flow {
        let mut front = Flow::default();
        if self.overview.len() > 1 {
            let with_page = |(row, (_, sheet)): (&[String; 9], &(String, usize))| {
                let mut row = row.clone();
                row[8] = (pages + sheet + 1).to_string();
                row
            };
            front.chapter(&format!("{} jobs", self.overview.len()));
            front.gap(6.0);
            let headings =
                ["<job", "<started, UTC", "length", "ranks", "GPUs", "<utilisation", "<arithmetic", "energy", "page"];
            front.table(headings, self.overview.iter().zip(&self.jobs.chapters).map(with_page));
        }
        front
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        self.glossary.draw(&mut self.jobs);
        let mut all = self.front(self.front(0).sheets.len());
        all.chapters.extend(self.jobs.chapters.into_iter().map(|(title, sheet)| (title, all.sheets.len() + sheet)));
        all.sheets.append(&mut self.jobs.sheets);

        let (mut document, count, y) = (Document::new(), all.sheets.len(), PAPER.1 - 28.0);
        for (number, (mut sheet, foot)) in (1..).zip(all.sheets) {
            sheet.text((MARGIN, y), LEFT, &TICK.fitted(&format!("perfmpi · {foot}"), WIDTH - 60.0), TICK);
            sheet.text((MARGIN + WIDTH, y), RIGHT, &format!("{number} of {count}"), TICK);
            let mut page = document.start_page_with(PageSettings::from_wh(PAPER.0, PAPER.1).unwrap_or_default());
            sheet.draw(&mut page.surface());
        }
        let (title, creator) = (printable(&all.chapters[0].0), format!("perfmpi {}", env!("CARGO_PKG_VERSION")));
        document.set_metadata(Metadata::new().title(title).creator(creator).language("en".into()));
        let mut outline = Outline::new();
        for (title, sheet) in all.chapters {
            outline
                .push_child(OutlineNode::new(printable(&title), XyzDestination::new(sheet, Point::from_xy(0.0, 0.0))));
        }
        document.set_outline(outline);
        document.finish().map_err(|error| anyhow!("cannot make the PDF: {error:?}"))
    }
}
