//! Reads `mpi_functions.txt`. The wrappers, the importers, the coverage page and the tests all take the table from here.

use std::sync::LazyLock;

const TABLE: &str = include_str!("../mpi_functions.txt");

/// Every wrapped function. The nonblocking and persistent forms are functions of their own; large-count forms are not.
pub static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| parse(TABLE));

#[derive(Clone, Debug)]
pub struct Function {
    /// Without `MPI_`.
    pub name: String,
    /// The heading that it is under, which names a `CallClass`.
    pub class: &'static str,
    pub action: &'static str,
    pub parameters: Vec<&'static str>,
    pub has_large_form: bool,
    /// Whether it came with MPI 4 or later.
    pub is_new: bool,
    pub is_persistent: bool,
    /// Whether the whole group of its window or file makes the call.
    pub by_whole_group: bool,
    /// Whether it gets a wrapper of its own.
    pub is_hot: bool,
}

/// One C symbol of a function, without `MPI_` or `PMPI_`.
pub struct Symbol {
    pub name: String,
    pub is_large: bool,
    /// Only what every MPI has is exported.
    pub is_exported: bool,
}

impl Function {
    pub fn has(&self, parameter: &str) -> bool {
        self.parameters.contains(&parameter)
    }

    pub fn is_blocking(&self) -> bool {
        !self.has("request") && !self.has("flag") && !self.name.starts_with("Test")
    }

    pub fn symbols(&self) -> Vec<Symbol> {
        let mut symbols = vec![Symbol { name: self.name.clone(), is_large: false, is_exported: !self.is_new }];
        if self.has_large_form {
            symbols.push(Symbol { name: format!("{}_c", self.name), is_large: true, is_exported: false });
        }
        symbols
    }

    fn nonblocking_form(&self) -> Self {
        Self {
            name: format!("I{}", self.name.to_lowercase()),
            parameters: [&self.parameters[..], &["request"]].concat(),
            is_hot: false,
            ..self.clone()
        }
    }

    fn persistent_form(&self) -> Self {
        Self {
            name: format!("{}_init", self.name),
            parameters: [&self.parameters[..], &["_", "request"]].concat(),
            is_new: true,
            is_persistent: true,
            is_hot: false,
            ..self.clone()
        }
    }
}

fn parse(table: &'static str) -> Vec<Function> {
    let mut functions = Vec::new();
    let mut class = "";
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if line.starts_with('[') {
            class = line.trim_matches(['[', ']']);
            continue;
        }
        let words: Vec<&str> = line.split_whitespace().collect();
        let [name, action, forms, ref parameters @ ..] = words[..] else {
            panic!("a line of mpi_functions.txt needs a name, an action and forms: {line}");
        };
        let plain = Function {
            name: name.to_owned(),
            class,
            action,
            parameters: parameters.to_vec(),
            has_large_form: forms.contains('c'),
            is_new: forms.contains('4'),
            is_persistent: action == "prepare",
            by_whole_group: forms.contains('g'),
            is_hot: forms.contains('h'),
        };
        functions.push(plain.clone());
        if forms.contains('i') {
            functions.push(plain.nonblocking_form());
        }
        if forms.contains('p') {
            functions.push(plain.persistent_form());
        }
    }
    functions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_a_function_for_each_form() {
        let [plain, nonblocking, persistent] = &parse("# note\n[OneToAll]\nBcast broadcast ciph root comm")[..] else {
            panic!("expected three functions");
        };
        assert_eq!([&plain.name, &nonblocking.name, &persistent.name], ["Bcast", "Ibcast", "Bcast_init"]);
        assert_eq!(persistent.class, "OneToAll");
        assert_eq!(nonblocking.parameters, ["root", "comm", "request"]);
        assert_eq!(persistent.parameters, ["root", "comm", "_", "request"]);
        assert_eq!([plain, nonblocking, persistent].map(Function::is_blocking), [true, false, false]);
    }

    #[test]
    fn only_what_every_mpi_has_is_exported() {
        let functions = parse("[OneToAll]\nBcast broadcast cip root comm");
        let symbols = functions.iter().flat_map(Function::symbols);
        let exported: Vec<String> = symbols.filter(|symbol| symbol.is_exported).map(|symbol| symbol.name).collect();
        assert_eq!(exported, ["Bcast", "Ibcast"]);
    }
}
