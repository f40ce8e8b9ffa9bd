//! Names the places in the program's code.

use anyhow::Result;
use perfmpi_dataset::{Name, tables};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::scope::Scope;

/// A line of Python, or a native call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Python { file: Name, line: u32, function: Name },
    Native(Name),
}

impl Place {
    /// The same for all the lines of a function.
    pub fn function(self) -> Self {
        if let Self::Python { file, function, .. } = self { Self::Python { file, line: 0, function } } else { self }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Python { file, line, function } => write!(f, "{}:{line} ({function})", file_name(*file)),
            Self::Native(name) => name.fmt(f),
        }
    }
}

#[derive(Default)]
pub struct Places {
    sites: FxHashMap<u32, Place>,
    frames: FxHashMap<u32, tables::PythonFrame>,
    /// The sites inside mpi4py, if the lines behind them could be read.
    hiding_lines: FxHashSet<u32>,
}

impl Places {
    pub fn read(scope: &Scope) -> Result<Self> {
        let site = |site: &tables::Site| (site.site, Place::Native(Name::new(&describe(site))));
        let sites: Vec<tables::Site> = scope.dataset.rows()?;
        let frames: Vec<tables::PythonFrame> = scope.dataset.rows()?;
        let hiding = sites.iter().filter(|site| site.module.0.contains("/mpi4py/") && !frames.is_empty());
        Ok(Self {
            hiding_lines: hiding.map(|site| site.site).collect(),
            sites: sites.iter().map(site).collect(),
            frames: frames.into_iter().map(|frame| (frame.frame, frame)).collect(),
        })
    }

    pub fn site(&self, site: u32) -> Option<Place> {
        let unread = Place::Native(Name("a line of Python that no sample met"));
        if self.hiding_lines.contains(&site) { Some(unread) } else { self.sites.get(&site).copied() }
    }

    /// From the outermost frame in.
    pub fn stack(&self, frame: u32) -> Vec<&tables::PythonFrame> {
        let caller = |frame: &&tables::PythonFrame| self.frames.get(&frame.caller.filter(|&it| it < frame.frame)?);
        let mut stack: Vec<&tables::PythonFrame> = std::iter::successors(self.frames.get(&frame), caller).collect();
        stack.reverse();
        stack
    }

    /// The program's own lines in a stack. If it is all installed, those of its outermost package.
    pub fn own_lines(&self, frame: u32) -> Vec<Place> {
        let stack = self.stack(frame);
        let package = stack.iter().find_map(|frame| package_of(frame.file));
        let has_own = stack.iter().any(|frame| !frame.is_library);
        let mut lines: Vec<Place> = Vec::new();
        for frame in stack.iter().filter(|it| if has_own { !it.is_library } else { package_of(it.file) == package }) {
            let file = frame.file;
            let line = frame.line;
            let mut function = frame.function;
            // A comprehension belongs to the function that holds it.
            if matches!(function.0, "<listcomp>" | "<genexpr>" | "<dictcomp>" | "<setcomp>")
                && let Some(Place::Python { function: holder, .. }) = lines.pop()
            {
                function = holder;
            }
            lines.push(Place::Python { file, line, function });
        }
        lines
    }

    pub fn own_line(&self, frame: Option<u32>) -> Option<Place> {
        self.own_lines(frame?).pop()
    }

    /// Where a sampled call comes from, past any binding. One whose stack could not be read is no place of its own.
    pub fn origin(&self, call: &tables::CallSample) -> Option<Place> {
        let site = call.site_past_binding.or(call.site).filter(|site| !self.hiding_lines.contains(site));
        self.own_line(call.frame).or_else(|| self.site(site?))
    }
}

fn package_of(file: Name) -> Option<&'static str> {
    file.0.rsplit_once("-packages/")?.1.split('/').next()
}

fn file_name(path: Name) -> &'static str {
    path.0.rsplit('/').next().unwrap_or_default()
}

fn describe(site: &tables::Site) -> String {
    // A C++ signature is too long for a table.
    let symbol = site.symbol.and_then(|symbol| symbol.0.split('(').next()).filter(|symbol| !symbol.is_empty());
    let address = format!("{}+{:#x}", file_name(site.module), site.offset);
    match (site.file.zip(site.line), symbol) {
        (Some((file, line)), Some(symbol)) => format!("{}:{line} ({symbol})", file_name(file)),
        (Some((file, line)), None) => format!("{}:{line}", file_name(file)),
        (None, Some(symbol)) if site.module.0.is_empty() => symbol.into(),
        (None, Some(symbol)) => format!("{symbol} ({address})"),
        (None, None) => address,
    }
}
