//! Writes part of a dataset in the formats of other tools. Each streams, through a sort on disk where it needs one.

mod csv;
mod cut;
mod destination;
mod lanes;
mod otf2;
mod paraver;
mod perfetto;
mod records;
mod series;
mod timeline;
mod track;

use std::path::Path;

use anyhow::Result;

pub use self::cut::Cut;
pub use self::destination::Destination;
pub use self::records::Records;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Paraver,
    Perfetto,
    Otf2,
    Csv,
}

impl std::str::FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "paraver" | "prv" => Ok(Self::Paraver),
            "perfetto" | "pftrace" | "perfetto-trace" => Ok(Self::Perfetto),
            "otf2" | "vampir" => Ok(Self::Otf2),
            "csv" => Ok(Self::Csv),
            other => Err(format!("there is no {other:?} export; choose paraver, perfetto, otf2 or csv")),
        }
    }
}

impl Target {
    /// The one that a file's extension asks for.
    pub fn of_file(path: &Path) -> Option<Self> {
        path.file_name()?.to_str()?.trim_end_matches(".gz").rsplit_once('.')?.1.parse().ok()
    }

    /// Fails if it cannot be written here, before anything long is done.
    pub fn check(self) -> Result<()> {
        if self == Self::Otf2 { otf2::Library::load().map(drop) } else { Ok(()) }
    }

    /// Writes the destination's files into its staging folder. `give_up` gets an error that cannot be returned.
    pub fn write(self, cut: &Cut, destination: &Destination, give_up: fn(anyhow::Error) -> !) -> Result<()> {
        destination.clear()?;
        match self {
            Self::Paraver => paraver::write(cut, destination),
            Self::Perfetto => perfetto::write(cut, &destination.staged(0)),
            Self::Otf2 => otf2::write(cut, destination.staging(), give_up),
            Self::Csv => csv::write(cut, destination.staging()),
        }
    }
}
