//! A place in the program's code, and its name.

use perfmpi_dataset::Name;
use perfmpi_dataset::tables::PythonFrame;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// `first_line` is the function's, or 0 if that is not known.
    Line { file: Name, line: u32, function: Name, first_line: u32 },
    /// A function, an address or a module, where no line is known.
    Native(Name),
    /// Somewhere on the way to the call at this place.
    Before(Name),
}

impl Place {
    /// The same for all the lines of a function.
    pub fn function(self) -> Self {
        match self {
            Self::Line { file, function, first_line, .. } => Self::Line { file, line: 0, function, first_line },
            _ => self,
        }
    }

    pub fn of_python(frame: &PythonFrame) -> Self {
        let &PythonFrame { file, line, function, first_line, .. } = frame;
        Self::Line { file, line, function, first_line: first_line.unwrap_or(0) }
    }

    /// Where only the name tells one function from another.
    pub fn line(file: Name, line: u32, function: Name) -> Self {
        Self::Line { file, line, function, first_line: 0 }
    }

    /// Without the line.
    pub fn function_name(self) -> String {
        match self {
            Self::Line { file, function, .. } => format!("{function} ({})", file_name(file)),
            _ => self.to_string(),
        }
    }

    pub fn before(call: Self) -> Self {
        Self::Before(Name::new(&call.to_string()))
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line { file, line, function, .. } => write!(f, "{}:{line} ({function})", file_name(*file)),
            Self::Native(name) => name.fmt(f),
            Self::Before(call) => write!(f, "{call}, before this call"),
        }
    }
}

pub fn file_name(path: Name) -> &'static str {
    path.0.rsplit('/').next().unwrap_or_default()
}

/// A C++ or Rust signature is too long for a table, so this has no types.
pub fn short_name(signature: Name) -> Name {
    let name = without_parameters(signature.0);
    // A Rust method of a trait is all in angle brackets, and an operator's own are no list.
    if name.starts_with('<') || ["operator<", "operator>", "operator->"].iter().any(|it| name.contains(it)) {
        return Name::new(name);
    }
    let mut short = String::new();
    let mut depth = 0;
    for character in name.chars() {
        depth += i32::from(character == '<');
        match character {
            '<' if depth == 1 => short += "<…>",
            // What came before is a template's return type.
            ' ' if depth == 0
                && !short.ends_with("(anonymous")
                && !short.ends_with("operator")
                && name.ends_with('>') =>
            {
                short.clear()
            }
            _ if depth == 0 => short.push(character),
            _ => {}
        }
        depth -= i32::from(character == '>');
    }
    Name::new(&short)
}

fn without_parameters(signature: &str) -> &str {
    let name = signature.trim_end_matches(['&', ' ']).trim_end_matches(" const");
    if !name.ends_with(')') || name.ends_with("operator()") {
        return signature;
    }
    let mut depth = 0;
    let opening = name.char_indices().rev().find(|&(_, character)| {
        depth += i32::from(character == ')') - i32::from(character == '(');
        depth == 0
    });
    opening.filter(|&(at, _)| at > 0).map_or(signature, |(at, _)| &name[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_name_has_no_types() {
        let names = [
            ("(anonymous namespace)::relax(double (*)(int), int)", "(anonymous namespace)::relax"),
            ("Kernel::operator()(int) const", "Kernel::operator()"),
            ("operator()", "operator()"),
            ("void std::sort<std::pair<int, int>*>(int*, int*)", "std::sort<…>"),
            ("Grid<double, 3>::operator new(unsigned long)", "Grid<…>::operator new"),
            ("Cell::operator<(Cell const&) const", "Cell::operator<"),
            ("<Grid as Solver>::solve", "<Grid as Solver>::solve"),
        ];
        for (signature, name) in names {
            assert_eq!(short_name(Name(signature)).0, name);
        }
    }
}
