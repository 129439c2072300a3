//! Keeps the types that the page's JavaScript is checked against the same as the structs that its data come from.

use std::collections::BTreeMap;
use std::path::Path;

use ts_rs::{Config, TS, TypeVisitor};

use super::comparison::ComparisonPage;
use super::page::RunPage;

const WRITE_AGAIN: &str = "LOOPSCOPE_WRITE_TYPES=1 cargo test --bin loopscope page_types";

/// By the name of their type.
#[derive(Default)]
struct Declarations(BTreeMap<String, String>);

impl Declarations {
    /// Of `T`, and of every type in it.
    fn of<T: TS + 'static>() -> BTreeMap<String, String> {
        let mut all = Self::default();
        all.visit::<T>();
        all.0
    }
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Numbers, lists and the like need no declaration.
        if T::output_path().is_none() {
            return;
        }
        let config = Config::new().with_large_int("number");
        let text = format!("{}export {}", T::docs().unwrap_or_default(), T::decl(&config));
        let text = String::from_iter(text.lines().flat_map(|line| [line.trim_end(), "\n"]));
        match self.0.insert(T::ident(&config), text.clone()) {
            Some(known) => assert_eq!(known, text, "two types have one name"),
            None => T::visit_dependencies(self),
        }
    }
}

fn check(file: &str, source: &str, declarations: impl Iterator<Item = String>) {
    let head = format!("// Generated from {source}. To write it again:\n// {WRITE_AGAIN}\n");
    let text = Vec::from_iter([head].into_iter().chain(declarations)).join("\n");
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("LOOPSCOPE_WRITE_TYPES").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "{file} is stale. Write it again with: {WRITE_AGAIN}");
}

#[test]
fn the_committed_types_are_those_of_the_structs() {
    let (run, mut comparison) = (Declarations::of::<RunPage>(), Declarations::of::<ComparisonPage>());
    let shared = comparison.extract_if(.., |name, text| run.get(name) == Some(&*text));
    let shared = Vec::from_iter(shared.map(|(name, _)| name));
    let import = format!("import type {{ {} }} from \"./data.js\";\n", shared.join(", "));
    check("web/data.d.ts", "src/report/page", run.into_values());
    check("web/comparison.d.ts", "src/report/comparison/page", [import].into_iter().chain(comparison.into_values()));
}
