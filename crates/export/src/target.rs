//! The formats that a run can be exported to.

use std::path::Path;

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
}
