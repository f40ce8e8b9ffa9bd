//! An OTF2 archive, for Vampir.

mod archive;
mod definitions;
mod library;

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

use self::archive::Archive;
pub use self::library::Library;
use self::library::{ALWAYS_FLUSH, Handle};
use crate::cut::Cut;
use crate::lanes;
use crate::timeline::Timeline;

pub const ARCHIVE: &str = "traces";

/// Each location's buffer starts at this, and the definitions' must hold the largest group.
const EVENT_CHUNK: u64 = 1 << 20;
const DEFINITION_CHUNK: u64 = 4 << 20;

pub fn write(cut: &Cut, folder: &Path, give_up: fn(anyhow::Error) -> !) -> Result<()> {
    let library = &Library::load()?;
    let Timeline { items, legend } = Timeline::read(cut, true)?;
    library.on_error(give_up);
    let folder = CString::new(folder.as_os_str().as_bytes())?;
    let name = CString::new(ARCHIVE)?;
    let definition_chunk = (16 * cut.members.len() as u64).clamp(DEFINITION_CHUNK, 4 * DEFINITION_CHUNK);
    let handle = library.Archive_Open(folder.as_ptr(), name.as_ptr(), 0, EVENT_CHUNK, definition_chunk, 1, 1)?;
    library.Archive_SetFlushCallbacks(handle, &ALWAYS_FLUSH, Handle::NONE)?;
    library.Archive_SetSerialCollectiveCallbacks(handle)?;
    library.Archive_SetCreator(handle, c"perfmpi".as_ptr())?;
    library.Archive_OpenEvtFiles(handle)?;

    let mut archive = Archive::new(library, handle, cut, &legend)?;
    for &track in items.tracks.all[..cut.members.len()].iter().chain(&legend.tracks) {
        archive.locations.number((track, 0));
    }
    lanes::sweep(items, &mut archive)?;
    archive.close_writers()?;
    for location in 0..archive.locations.all.len() as u32 {
        // A reader wants a file for each, even if it is empty.
        if !archive.event_counts.contains_key(&location) {
            library.Archive_CloseEvtWriter(handle, library.Archive_GetEvtWriter(handle, location.into())?)?;
        }
    }
    library.Archive_CloseEvtFiles(handle)?;
    definitions::write(&archive)?;
    library.Archive_Close(handle).map(drop)
}
