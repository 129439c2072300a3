//! The HTML report: the sources in `web/` and one page's data, as a single file that needs no network.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use std::collections::BTreeMap;
use std::io::{self, Write};

/// Of a large program's page. What stays unused is never touched.
const USUAL_BYTES: usize = 16 << 20;

/// Pairs each name with the text of its file in a folder of `web/`.
macro_rules! embed {
    ($folder:literal, $extension:literal, [$($name:literal),* $(,)?]) => {
        &[$(($name, include_str!(concat!("../../web/", $folder, "/", $name, ".", $extension)))),*]
    };
}

/// In cascade order.
pub const STYLES: &[(&str, &str)] = embed!(
    "styles",
    "css",
    [
        "theme",
        "base",
        "table",
        "listing",
        "run",
        "overview",
        "machine",
        "findings",
        "causes",
        "roofline",
        "calls",
        "comparison"
    ]
);

/// The modules import each other as `#name`, since a `data:` URL is no base for a relative path.
const MODULES: &[(&str, &str)] = embed!(
    "src",
    "js",
    [
        "comparison/assembly",
        "comparison/cells",
        "comparison/findings",
        "comparison/labels",
        "comparison/loss-plots",
        "comparison/model",
        "comparison/overview",
        "comparison/ranking",
        "comparison/repeats",
        "comparison/reports",
        "comparison/row-view",
        "comparison/setup-view",
        "comparison/side-table",
        "comparison/site",
        "comparison/sources",
        "comparison/speedup-plot",
        "comparison/table-columns",
        "comparison/table-view",
        "cut",
        "dom",
        "format",
        "keys",
        "listing/assembly",
        "listing/lines",
        "listing/linked",
        "listing/misses",
        "listing/pane",
        "listing/source",
        "lists",
        "main",
        "names",
        "place",
        "run/callers",
        "run/calls-view",
        "run/causes",
        "run/code-line",
        "run/code-view",
        "run/findings",
        "run/flame",
        "run/hot-loops",
        "run/lines-view",
        "run/machine-view",
        "run/model",
        "run/overview",
        "run/roofline-plot",
        "run/roofline-view",
        "run/setup-view",
        "run/site",
        "run/summary",
        "run/thread-times",
        "run/threads-view",
        "run/timeline",
        "run/topology",
        "run/tracks",
        "run/tree-columns",
        "run/tree-search",
        "run/tree-view",
        "run/trust",
        "shell",
        "space",
        "state",
        "symbol",
        "table/column-chooser",
        "table/columns",
        "table/folds",
        "table/rows",
        "table/tree-table",
        "theme",
        "tooltip",
        "widgets",
    ]
);

/// `page` is a run's data or a comparison's.
pub fn render(title: &str, page: &impl Serialize) -> serde_json::Result<String> {
    let around = format!(
        include_str!("../../web/page.html"),
        title = title.replace('&', "&amp;").replace('<', "&lt;"),
        styles = STYLES.iter().map(|&(_, text)| text).collect::<String>(),
        import_map = serde_json::to_string(&ImportMap::of_modules())?,
        data = '\0',
    );
    // The data are megabytes, and so are written in their place and never copied.
    let (before, after) = around.rsplit_once('\0').unwrap_or_default();
    let mut html = Vec::with_capacity(USUAL_BYTES);
    html.extend_from_slice(before.as_bytes());
    page.serialize(&mut Serializer::with_formatter(&mut html, InScript))?;
    html.extend_from_slice(after.as_bytes());
    String::from_utf8(html).map_err(serde::ser::Error::custom)
}

/// JSON has `<` only inside strings, where `</script>` or `<!--` would move the end of the element.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: ?Sized + Write>(&mut self, writer: &mut W, fragment: &str) -> io::Result<()> {
        let mut pieces = fragment.as_bytes().split(|&byte| byte == b'<');
        writer.write_all(pieces.next().unwrap_or_default())?;
        pieces.try_for_each(|piece| writer.write_all(b"\\u003c").and_then(|()| writer.write_all(piece)))
    }
}

#[derive(Serialize)]
struct ImportMap {
    imports: BTreeMap<String, String>,
}

impl ImportMap {
    fn of_modules() -> Self {
        let url = |text| format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(text));
        Self { imports: MODULES.iter().map(|&(name, text)| (format!("#{name}"), url(text))).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "</title></script><!--<script>&amp;{data}";

    #[test]
    fn the_data_survives_text_that_would_end_its_element() {
        let html = render("run", &[HOSTILE]).unwrap();
        let (_, rest) = html.split_once(r#"id="data">"#).unwrap();
        let (data, _) = rest.split_once('<').unwrap();
        assert_eq!(serde_json::from_str::<[String; 1]>(data).unwrap(), [HOSTILE]);
    }

    #[test]
    fn the_title_stays_text() {
        let html = render(HOSTILE, &()).unwrap();
        assert!(html.contains("<title>&lt;/title>&lt;/script>&lt;!--&lt;script>&amp;amp;{data} · loopscope</title>"));
    }

    #[test]
    fn the_embedded_modules_are_exactly_the_imported_ones() {
        let imports = MODULES.iter().flat_map(|(_, text)| text.split("from \"#").skip(1));
        let mut imported: Vec<_> = imports.filter_map(|rest| rest.split('"').next()).chain(["main"]).collect();
        imported.sort_unstable();
        imported.dedup();
        let mut embedded: Vec<_> = MODULES.iter().map(|&(name, _)| name).collect();
        embedded.sort_unstable();
        assert_eq!(embedded, imported);
    }
}
