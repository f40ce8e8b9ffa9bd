//! Writes part of a dataset in the formats of other tools. Each streams, through a sort on disk where it needs one.

mod csv;
mod cut;
mod destination;
mod lanes;
pub mod notebook;
mod otf2;
mod paraver;
mod perfetto;
mod read_timeline;
mod records;
mod series;
mod target;
mod timeline;
mod track;

use anyhow::Result;

pub use self::cut::Cut;
pub use self::destination::Destination;
pub use self::records::Records;
pub use self::target::Target;

impl Target {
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
