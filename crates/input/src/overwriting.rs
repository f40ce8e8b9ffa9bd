//! Keeps what a command writes away from what it reads.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use perfmpi_dataset::Dataset;
use perfmpi_files::{is_same_file, resolve};

use crate::input::Input;
use crate::unmerged::Unmerged;

/// Deep enough for `gathered/<host>/perfmpi-out/<job>/merged/dataset/<table>/`.
const MAX_DEPTH: usize = 7;

/// The files that go with a trace: Paraver's names, and Nsight's report beside its export.
const PARAVER_EXTENSIONS: &[&str] = &["prv", "prv.gz", "pcf", "row"];
const NSIGHT_EXTENSIONS: &[&str] = &["sqlite", "nsys-rep", "qdrep"];

/// Fails if writing to one of `outputs` would change a run. `named` is what the user typed for `inputs`.
/// A new file or an earlier report in a run's folder may be written.
pub fn check<'a>(
    outputs: impl IntoIterator<Item = impl AsRef<Path>>,
    named: &[PathBuf],
    inputs: impl IntoIterator<Item = &'a Input>,
) -> Result<()> {
    let traces = inputs.into_iter().flat_map(Input::trace_files).flat_map(|trace| files_of_trace(trace));
    let files: Vec<PathBuf> = named.iter().filter(|path| path.is_file()).cloned().chain(traces).collect();
    for output in outputs {
        let output = output.as_ref();
        let is_input = files.iter().any(|file| is_same_file(file, output))
            || belongs_to_a_run(&resolve(output), named)
            || is_hard_link_into(output, named);
        ensure!(!is_input, "that would overwrite the input: {output:?} is a part of a run; choose another name");
    }
    Ok(())
}

/// Fails if merging into `out`, and writing `page`, would replace an input or a page that is not ours.
pub fn check_merge(out: &Path, page: &Path, named: &[PathBuf], unmerged: &Unmerged) -> Result<()> {
    ensure!(!is_foreign(page), "{page:?} is not perfmpi's, and is left alone; name another folder with -o");
    let replaced = resolve(out).join(perfmpi_dataset::FOLDER);
    let mut inputs = named.iter().map(PathBuf::as_path).chain([unmerged.folder()]);
    ensure!(
        !inputs.any(|input| resolve(input).starts_with(&replaced)),
        "that would overwrite the input in {replaced:?}; name another folder with -o"
    );
    Ok(())
}

/// Our pages name perfmpi in their title.
fn is_foreign(page: &Path) -> bool {
    let mut head = Vec::new();
    let read = page.is_file().then(|| File::open(page)?.take(1024).read_to_end(&mut head));
    matches!(read, Some(Ok(1..))) && !String::from_utf8_lossy(&head).contains("<title>perfmpi")
}

fn files_of_trace(trace: &Path) -> Vec<PathBuf> {
    let is_packed = trace.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"));
    let unpacked = if is_packed { trace.with_extension("") } else { trace.to_owned() };
    let is_paraver = unpacked.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("prv"));
    let extensions = if is_paraver { PARAVER_EXTENSIONS } else { NSIGHT_EXTENSIONS };
    let beside = extensions.iter().map(|extension| unpacked.with_extension(extension));
    beside.chain([trace.to_owned()]).collect()
}

/// Any recording and any dataset counts, since a named folder may hold many. `path` has no symlinks.
fn belongs_to_a_run(path: &Path, named: &[PathBuf]) -> bool {
    let is_recording = path.extension().is_some_and(|extension| extension == perfmpi_format::EXTENSION);
    let is_cell = path.ends_with("cell.py") && named.iter().any(|folder| path.starts_with(resolve(folder)));
    // Itself, as the folder of an export; a file such as the manifest; or a part of a table.
    let is_in_dataset = path.ancestors().take(3).any(Dataset::is_at);
    is_in_dataset || (is_recording || is_cell) && path.exists()
}

fn is_hard_link_into(output: &Path, named: &[PathBuf]) -> bool {
    let has_other_names = output.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.nlink() > 1);
    let is_linked = |file: &Path| is_same_file(file, output) && belongs_to_a_run(&resolve(file), named);
    has_other_names && named.iter().any(|folder| any_file_in(folder, MAX_DEPTH, &is_linked))
}

fn any_file_in(folder: &Path, depth: usize, test: &dyn Fn(&Path) -> bool) -> bool {
    let mut paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    paths.any(|path| if path.is_dir() { depth > 0 && any_file_in(&path, depth - 1, test) } else { test(&path) })
}
