//! Joins the processes' Python frames into one tree.

use std::collections::BTreeMap;

use perfmpi_dataset::Name;
use perfmpi_dataset::tables::PythonFrame;
use perfmpi_format::records::Record;
use perfmpi_format::stacks::is_library_file;
use rustc_hash::FxHashMap;

/// A recorder gives out fewer ids.
pub const MAX_FRAMES: u32 = 1 << 16;

#[derive(Default)]
pub struct PythonDefinitions {
    /// File and function.
    codes: FxHashMap<u32, (Name, Name)>,
    first_lines: FxHashMap<u32, u32>,
    /// Caller, code and line.
    frames: BTreeMap<u32, (u32, u32, u32)>,
}

impl PythonDefinitions {
    pub fn add(&mut self, record: Record) {
        match record {
            Record::PythonCode { id, file, name } => drop(self.codes.insert(id, (Name::new(&file), Name::new(&name)))),
            Record::FirstLine { code, line } => drop(self.first_lines.insert(code, line)),
            Record::PythonFrame { id, caller, code, line } if id < MAX_FRAMES => {
                self.frames.insert(id, (caller, code, line));
            }
            _ => {}
        }
    }

    pub fn rename_files(&mut self, names: &BTreeMap<Name, Name>) {
        for (file, _) in self.codes.values_mut() {
            *file = *names.get(file).unwrap_or(file);
        }
    }
}

#[derive(Default)]
pub struct FrameTable {
    ids: FxHashMap<(Option<u32>, Name, Name, u32), u32>,
    rows: Vec<PythonFrame>,
}

impl FrameTable {
    /// Returns the job's id for each of the process's.
    pub fn adopt(&mut self, definitions: &PythonDefinitions) -> Vec<Option<u32>> {
        let mut ids = vec![None; definitions.frames.last_key_value().map_or(0, |(&id, _)| id as usize + 1)];
        for (&id, &(caller, code, line)) in &definitions.frames {
            let Some(&(file, function)) = definitions.codes.get(&code) else { continue };
            let caller = ids.get(caller as usize).copied().flatten();
            ids[id as usize] = Some(*self.ids.entry((caller, file, function, line)).or_insert_with(|| {
                let frame = self.rows.len() as u32;
                self.rows.push(PythonFrame {
                    frame,
                    caller,
                    file,
                    function,
                    line,
                    is_library: is_library_file(file.0),
                    first_line: definitions.first_lines.get(&code).copied(),
                });
                frame
            }));
        }
        ids
    }

    pub fn rows(&self) -> impl Iterator<Item = PythonFrame> {
        self.rows.iter().copied()
    }
}
