//! Native stacks: the program's own lines in them, and the function that does the work below those.

use perfmpi_dataset::Name;
use perfmpi_dataset::tables::NativeFrame;
use perfmpi_format::stacks::{is_mpi_library, is_openmp_library, is_runtime_library, library_name};

use super::place::{Place, file_name, short_name};

/// The rows, in order of their frames.
#[derive(Default)]
pub struct NativeStacks(Vec<NativeFrame>);

pub fn place_of(frame: &NativeFrame) -> Place {
    let function = frame.function.map(short_name);
    match (frame.file.zip(frame.line), function) {
        (Some((file, line)), Some(function)) => Place::line(file, line, function),
        (_, Some(function)) => Place::Native(function),
        (_, None) => Place::Native(Name(file_name(frame.module))),
    }
}

impl NativeStacks {
    pub fn new(mut rows: Vec<NativeFrame>) -> Self {
        rows.sort_by_key(|row| (row.frame, row.inlined));
        Self(rows)
    }

    fn rows(&self, frame: u32) -> &[NativeFrame] {
        &self.0[self.0.partition_point(|row| row.frame < frame)..self.0.partition_point(|row| row.frame <= frame)]
    }

    /// From the outermost function in, without those that only start a program or a thread.
    pub fn stack(&self, frame: u32) -> Vec<&NativeFrame> {
        let caller = |&frame: &u32| self.rows(frame).first()?.caller.filter(|&caller| caller < frame);
        let frames: Vec<u32> = std::iter::successors(Some(frame), caller).collect();
        let mut stack: Vec<&NativeFrame> = frames.into_iter().rev().flat_map(|frame| self.rows(frame)).collect();
        let starts_program =
            |row: &&NativeFrame| row.function.is_some_and(|name| name.0.starts_with("__libc_start_main"));
        let start = stack.iter().position(starts_program).unwrap_or(0);
        let first = stack[start..].iter().position(|row| !is_runtime_library(row.module.0));
        stack.split_off(first.map_or(0, |first| start + first))
    }

    /// The functions that best stand for the program, and those that the last of them has called.
    ///
    /// They are its own where these have debug information, and otherwise any that belong to no language's runtime.
    fn split(&self, frame: u32) -> (Vec<&NativeFrame>, Vec<&NativeFrame>) {
        let mut stack = self.stack(frame);
        let tests: [fn(&NativeFrame) -> bool; 3] = [
            |row| !row.is_library && row.file.is_some(),
            |row| !is_runtime_library(row.module.0) && row.function.is_some(),
            |row| !is_runtime_library(row.module.0),
        ];
        let last_of = |test: fn(&NativeFrame) -> bool| Some((test, stack.iter().rposition(|row| test(row))?));
        let Some((is_own, last)) = tests.into_iter().find_map(last_of) else { return (Vec::new(), stack) };
        let called = stack.split_off(last + 1);
        stack.retain(|row| is_own(row));
        (stack, called)
    }

    pub fn own_lines(&self, frame: u32) -> Vec<Place> {
        let (own, _) = self.split(frame);
        if own.is_empty() && self.waits_in_openmp(frame) {
            return vec![Place::Native(Name("(an idle thread of OpenMP)"))];
        }
        own.into_iter().map(place_of).collect()
    }

    /// The function below the program's own that does the work.
    pub fn callee(&self, frame: u32) -> Option<String> {
        if self.waits_in_openmp(frame) {
            return Some("a wait of OpenMP".into());
        }
        let (own, called) = self.split(frame);
        // Of a library that is compiled into the program, such as C++'s, the function that was called says most.
        let is_compiled_in = |row: &&&NativeFrame| own.last().is_some_and(|own| own.module == row.module);
        match called.first().filter(is_compiled_in).and_then(|row| row.function) {
            Some(function) => Some(short_name(function).to_string()),
            None => name_of_work(&called),
        }
    }

    /// The same for a stack that lies below Python.
    pub fn below_python(&self, frame: u32) -> Option<String> {
        match self.split(frame).0.last() {
            Some(own) if !own.is_library && own.line.is_some() => Some(place_of(own).to_string()),
            _ => name_of_work(&self.stack(frame)),
        }
    }

    pub fn is_in_mpi(&self, frame: u32) -> bool {
        self.stack(frame).iter().any(|row| is_mpi_library(row.module.0))
    }

    /// OpenMP's threads spin while they wait, and its runtime does little else.
    pub fn waits_in_openmp(&self, frame: u32) -> bool {
        let stack = self.stack(frame);
        let mut in_runtimes = stack.iter().rev().take_while(|row| is_runtime_library(row.module.0));
        in_runtimes.any(|row| is_openmp_library(row.module.0))
    }
}

/// A library's innermost function says most. Of a runtime it is the outermost, which is the one that the program knows.
fn name_of_work(stack: &[&NativeFrame]) -> Option<String> {
    let in_library = stack.iter().rfind(|row| !is_runtime_library(row.module.0));
    let row = match in_library {
        Some(innermost) => {
            let is_named = |row: &&&NativeFrame| row.module == innermost.module && row.function.is_some();
            stack.iter().rfind(is_named).unwrap_or(innermost)
        }
        None => stack.iter().find(|row| row.function.is_some()).or(stack.first())?,
    };
    // Wheels add a hash to the names of their libraries, and Python adds its version.
    let module = library_name(row.module.0);
    Some(row.function.map_or(module.into(), |function| format!("{} ({module})", short_name(function))))
}
