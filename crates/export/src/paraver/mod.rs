//! A Paraver trace, with Extrae's numbers for MPI and nsys2prv's for GPUs.

mod counters;
mod labels;
mod lines;
mod objects;
mod text;
mod tracks;

use std::fs::File;
use std::io::{BufWriter, Write};

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;

use self::labels::Labels;
use self::lines::Lines;
use self::objects::Objects;
use self::tracks::TrackWriter;
use crate::cut::Cut;
use crate::destination::Destination;
use crate::timeline::Timeline;

pub fn write(cut: &Cut, destination: &Destination) -> Result<()> {
    let Timeline { items, legend } = Timeline::read(cut, false)?;
    let objects = Objects::new(cut, &legend.tracks);
    let communicators = cut.communicators()?;
    let mut lines = Lines::new(&objects, legend.span);
    let mut labels = Labels::new(cut, &legend)?;
    let has_counters = legend.lacks_messages || cut.has_gaps()?;
    if has_counters {
        counters::write(cut, &mut labels, &mut lines)?;
    }
    if has_counters || legend.has_loose_regions {
        counters::write_regions(cut, &mut labels, &mut lines)?;
    }
    TrackWriter::write_all(cut, &legend, &communicators, has_counters, items, &mut labels, &mut lines)?;

    let path = destination.staged(0);
    let header = objects.header(cut, legend.span, &communicators);
    let write_into = |out: &mut dyn Write| {
        let mut out = BufWriter::with_capacity(1 << 18, out);
        out.write_all(header.as_bytes())?;
        lines.write(&mut out)?;
        anyhow::Ok(out.flush()?)
    };
    let mut file = File::create(&path)?;
    if path.extension().is_some_and(|extension| extension == "gz") {
        let mut encoder = GzEncoder::new(&file, Compression::fast());
        write_into(&mut encoder)?;
        encoder.finish()?;
    } else {
        write_into(&mut file)?;
    }
    perfmpi_files::close(file)?;
    perfmpi_files::write(&destination.staged(1), labels.to_pcf()?)?;
    Ok(perfmpi_files::write(&destination.staged(2), objects.to_row(cut))?)
}
