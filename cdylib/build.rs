//! Turns `mpi_functions.txt` into the table of functions and their entry points.

// This runs at build time, and not inside a job.
#![allow(clippy::disallowed_methods)]

use std::fmt::Write;
use std::path::PathBuf;

#[derive(Clone)]
struct Function {
    name: String,
    class: String,
    action: String,
    parameters: Vec<String>,
    has_large_form: bool,
    in_every_mpi: bool,
    persistent: bool,
    by_whole_group: bool,
    is_hot: bool,
}

fn main() {
    println!("cargo::rerun-if-changed=../crates/mpi/mpi_functions.txt");
    println!("cargo::rerun-if-env-changed=PERFMPI_UNWINDER");
    // zig would link in an unwinder of its own, and a C++ exception that passes through a wrapper would crash in that.
    if let Ok(library) = std::env::var("PERFMPI_UNWINDER") {
        println!("cargo::rustc-link-arg={library}");
    }
    // Our threads and exit handlers must never outlive their code.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    let table = std::fs::read_to_string("../crates/mpi/mpi_functions.txt").expect("the table of functions");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("set by cargo")).join("table.rs");
    std::fs::write(out, generate(&parse(&table)).expect("writing to a string")).expect("a writable build folder");
}

fn parse(table: &str) -> Vec<Function> {
    let (mut functions, mut class) = (Vec::new(), "");
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let [name, action, forms, parameters @ ..] = &line.split_whitespace().collect::<Vec<_>>()[..] else {
            class = line.trim_matches(['[', ']']);
            continue;
        };
        let plain = Function {
            name: name.to_string(),
            class: class.to_owned(),
            action: action.to_string(),
            parameters: parameters.iter().map(|parameter| parameter.to_string()).collect(),
            has_large_form: forms.contains('c'),
            in_every_mpi: !forms.contains('4'),
            persistent: *action == "prepare",
            by_whole_group: forms.contains('g'),
            is_hot: false,
        };
        let with =
            |more: &[&str]| plain.parameters.iter().cloned().chain(more.iter().map(|more| more.to_string())).collect();
        if forms.contains('i') {
            functions.push(Function {
                name: format!("I{}", name.to_lowercase()),
                parameters: with(&["request"]),
                ..plain.clone()
            });
        }
        if forms.contains('p') {
            let (name, parameters) = (format!("{name}_init"), with(&["_", "request"]));
            functions.push(Function { name, parameters, in_every_mpi: false, persistent: true, ..plain.clone() });
        }
        functions.push(Function { is_hot: forms.contains('h'), ..plain });
    }
    functions
}

fn camel_case(name: &str) -> String {
    name.split('_').filter(|word| !word.is_empty()).map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn generate(functions: &[Function]) -> Result<String, std::fmt::Error> {
    let (mut described, mut specs, mut stubs, mut late) = (String::new(), String::new(), String::new(), String::new());
    let mut entry = 0;
    for (id, function) in functions.iter().enumerate() {
        let Function { name, class, persistent, by_whole_group, parameters, .. } = function;
        let blocking = !parameters.iter().any(|parameter| parameter == "request" || parameter == "flag")
            && !name.starts_with("Test");
        writeln!(described, r#"Function {{ name: "MPI_{name}", class: CallClass::{class}, blocking: {blocking} }},"#)?;

        let action = match (class.as_str(), function.action.as_str()) {
            ("AllToAll" | "OneToAll" | "AllToOne" | "Prefix" | "Neighbour", pattern) => {
                format!("Collective(Pattern::{})", camel_case(pattern))
            }
            (_, "prepare") => "Transfer".into(),
            ("Datatype", "make") => "MakeDatatype".into(),
            ("File", action @ ("open" | "close")) => format!("{}(Tally::Files)", camel_case(action)),
            ("OneSided", action @ ("open" | "close")) => format!("{}(Tally::Windows)", camel_case(action)),
            (_, action) => camel_case(action),
        };
        let meaning = |parameter: &String| {
            format!("Param::{}", if parameter == "_" { "Unread".into() } else { camel_case(parameter) })
        };
        let meanings = parameters.iter().map(meaning).collect::<Vec<_>>().join(", ");

        for suffix in ["", "_c"].into_iter().take(1 + usize::from(function.has_large_form)) {
            let large = !suffix.is_empty();
            writeln!(
                specs,
                "Spec::new({id}, Action::{action}, {large}, {persistent}, {by_whole_group}, &[{meanings}]),"
            )?;
            let spec = if function.is_hot { (entry / 2usize).to_string() } else { "{ wrappers::ANY }".into() };
            for symbol in [format!("MPI_{name}{suffix}"), format!("PMPI_{name}{suffix}")] {
                let exported = function.in_every_mpi && !large;
                let attribute = if exported { "#[unsafe(no_mangle)]" } else { "" };
                writeln!(
                    stubs,
                    "perfmpi_arch::entry_stub!({attribute} {symbol}, {entry}, wrappers::with_{}::<{spec}>);",
                    parameters.len()
                )?;
                if !exported {
                    writeln!(late, "({entry}, {symbol}),")?;
                }
                entry += 1;
            }
        }
    }
    Ok(format!(
        "pub static FUNCTIONS: [Function; {}] = [{described}];\n\
         pub static SPECS: [Spec; SPEC_COUNT] = [{specs}];\n\
         pub const SPEC_COUNT: usize = {};\n\
         pub static UNEXPORTED: &[(usize, unsafe extern \"C\" fn())] = &[{late}];\n\
         {stubs}",
        functions.len(),
        entry / 2,
    ))
}
