use std::fmt::Write;

use perfmpi_dataset::tables::{Call, Gap, TableVisitor, visit_all};
use perfmpi_dataset::{Dataset, Draft, Manifest, Name, Row, VERSION};

fn manifest() -> Manifest {
    Manifest { perfmpi_dataset: VERSION, ..Manifest::default() }
}

#[test]
fn rows_come_back_across_row_groups_with_their_nulls() {
    let call = |n: u64| Call {
        call: n << 33,
        start_ns: -(n as i64),
        function: Name::new(&format!("MPI_{}", n % 3)),
        peer: n.is_multiple_of(2).then_some(n as u32),
        failed: n.is_multiple_of(5),
        ..Call::default()
    };
    let out = tempfile::tempdir().unwrap();
    let draft = Draft::new(out.path()).unwrap();
    draft.write(0, (0..70_000).map(call)).unwrap();
    let dataset = Dataset::open(&draft.publish(&manifest()).unwrap()).unwrap();
    assert!(dataset.rows::<Call>().unwrap().into_iter().eq((0..70_000).map(call)));
    assert_eq!(dataset.rows::<Gap>().unwrap(), []);
}

#[test]
fn an_unpublished_draft_leaves_the_earlier_dataset_and_nothing_else() {
    let out = tempfile::tempdir().unwrap();
    let folder = Draft::new(out.path()).unwrap().publish(&manifest()).unwrap();
    Draft::new(out.path()).unwrap().write(0, [Gap::default()]).unwrap();
    assert_eq!(Dataset::open(&folder).unwrap().rows::<Gap>().unwrap(), []);
    assert_eq!(std::fs::read_dir(out.path()).unwrap().count(), 1);
}

struct Reference(String);

impl TableVisitor for Reference {
    fn visit<R: Row>(&mut self) -> anyhow::Result<()> {
        write!(self.0, "\n## {}\n\n{}\n\n| Column | Type | Meaning |\n|---|---|---|\n", R::TABLE, R::DOC.trim())?;
        for column in R::COLUMNS {
            let nullable = if column.nullable { "?" } else { "" };
            writeln!(self.0, "| `{}` | {}{nullable} |{} |", column.name, column.kind, column.doc)?;
        }
        Ok(())
    }
}

#[test]
fn the_table_reference_is_fresh() {
    let heading = "# Dataset tables\n\nGenerated from `crates/dataset/src/tables/` by `make generated`. \
        [The dataset page](dataset.md) gives the conventions.\nA `?` marks a column that can be null.\n";
    let mut reference = Reference(heading.into());
    visit_all(&mut reference).unwrap();
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/dataset-tables.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &reference.0).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == reference.0,
        "docs/dataset-tables.md is stale: run `make generated`"
    );
}
