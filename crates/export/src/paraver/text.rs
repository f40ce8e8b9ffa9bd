//! Names as Paraver's files can hold them.

/// A name must stay on its line, and have something on it.
pub fn one_line(name: &str) -> String {
    let line = name.replace(char::is_control, " ");
    if line.trim().is_empty() { "(unnamed)".into() } else { line }
}
