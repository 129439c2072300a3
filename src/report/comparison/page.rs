//! The data of a comparison's page.

use serde_json::json;

use super::{Report, View};
use crate::report::html;

pub fn page(report: &Report, _view: &View) -> serde_json::Result<String> {
    html::render(&report.title(), &json!({ "kind": "comparison", "name": report.title() }))
}
