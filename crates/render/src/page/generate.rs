//! Generates the parts of the page's code that Rust declares, and fails if the committed files are stale.

use std::collections::BTreeMap;
use std::path::Path;

use perfmpi_analysis::saturation::Grade;
use perfmpi_report::explore::Events;
use perfmpi_units::{Notation, NumberFormat, Unit};
use serde::Serialize;
use ts_rs::{Config, TS, TypeVisitor};

use super::data::{BlockEntry, ServerState, Start};
use crate::sections::{calls, efficiency, ranks};
use crate::table::PageColumn;

const NOTICE: &str = "// Generated from Rust by `make generated`. Do not edit.\n\n";

/// Collects the declarations of types and of all that they hold.
struct Types {
    config: Config,
    declarations: BTreeMap<String, String>,
}

impl TypeVisitor for Types {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        let is_ours = T::output_path().is_some();
        if !is_ours {
            return;
        }
        let name = T::ident(&self.config);
        let declaration = format!("export {}\n", without_comments(&T::decl(&self.config)));
        match self.declarations.insert(name.clone(), declaration.clone()) {
            Some(earlier) => assert_eq!(earlier, declaration, "two types are named {name}"),
            None => T::visit_dependencies(self),
        }
    }
}

/// So that the file stays fresh when only a comment changes.
fn without_comments(declaration: &str) -> String {
    let is_comment = |line: &&str| line.starts_with("/**") || line.starts_with(" *");
    declaration.lines().filter(|line| !is_comment(line)).collect()
}

fn types() -> String {
    let mut types = Types { config: Config::new().with_large_int("number"), declarations: BTreeMap::new() };
    types.visit::<Start>();
    types.visit::<ServerState>();
    types.visit::<BlockEntry>();
    types.visit::<Events>();
    types.visit::<Notation>();
    types.visit::<NumberFormat>();
    let declarations: Vec<String> = types.declarations.into_values().collect();
    format!("{NOTICE}{}", declarations.join("\n"))
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap()
}

/// An object with a line for each entry.
fn object<Key: Serialize>(entries: impl IntoIterator<Item = (Key, String)>) -> String {
    let lines: Vec<String> = entries.into_iter().map(|(key, value)| format!("  {}: {value}", json(&key))).collect();
    format!("{{\n{}\n}}", lines.join(",\n"))
}

/// Those of the tables that follow the selection.
fn columns() -> String {
    let tables = [
        ("culprits", PageColumn::all(&ranks::culprit_columns())),
        ("ranks", PageColumn::all(&ranks::columns())),
        ("commands", PageColumn::all(&ranks::command_columns())),
        ("calls", PageColumn::all(&calls::columns())),
        ("sites", PageColumn::all(&calls::site_columns())),
        ("sizes", PageColumn::all(&calls::size_columns(1))),
        ("pairs", PageColumn::all(&calls::pair_columns())),
        ("matrix_cells", PageColumn::all(&calls::matrix_cell_columns())),
    ];
    object(tables.map(|(name, columns)| {
        let lines: String = columns.iter().map(|column| format!("    {},\n", json(column))).collect();
        (name, format!("[\n{lines}  ]"))
    }))
}

fn declarations() -> String {
    let notations = object(NumberFormat::ALL.map(|format| (format, json(&format.notation()))));
    let unit_formats = object(Unit::ALL.map(|unit| (unit, json(&unit.format()))));
    let columns = columns();
    let efficiency_terms = serde_json::to_string_pretty(&efficiency::TERMS).unwrap();
    let grades = json(&Grade::ALL);
    format!(
        r#"{NOTICE}import type {{ Notation, NumberFormat, Unit }} from "./types";

export const NOTATIONS: Record<NumberFormat, Notation> = {notations};

export const UNIT_FORMATS: Record<Unit, NumberFormat> = {unit_formats};

export const COLUMNS = {columns} as const;

export const EFFICIENCY_TERMS = {efficiency_terms};

export const GRADES = {grades};
"#
    )
}

/// Ties, values where the digits change, and those on both sides of each limit between scales.
fn example_values(notation: Notation) -> Vec<f64> {
    let mut values = vec![0.0, 0.0625, 0.125, 0.375, 0.5, 1.0, 1.125, 2.5, 3.5, 9.995, 10.25, 99.95, 1125.0, 75_840.0];
    let limits = notation.scales.iter().map(|scale| scale.below * notation.divisor);
    for limit in limits.filter(|limit| (1e-12..1e16).contains(limit)) {
        values.extend([limit.next_down(), limit, limit * 1.2345, limit * 0.0625]);
    }
    values
}

/// For each format, values with the text that Rust gives them. The page's test holds it to the same.
fn number_examples() -> String {
    let examples = NumberFormat::ALL.map(|format| {
        let values = example_values(format.notation());
        let pairs: Vec<(f64, String)> = values.into_iter().map(|value| (value, format.show(value))).collect();
        (format, json(&pairs))
    });
    object(examples) + "\n"
}

#[test]
fn the_generated_code_of_the_page_is_fresh() {
    let web = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../web");
    let files = [
        ("src/generated/types.ts", types()),
        ("src/generated/declarations.ts", declarations()),
        ("tests/generated/number-examples.json", number_examples()),
    ];
    for (name, expected) in files {
        let path = web.join(name);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &expected).unwrap();
        }
        assert!(std::fs::read_to_string(&path).unwrap() == expected, "web/{name} is stale: run `make generated`");
    }
}
