//! Each run's own report, packed into the comparison's page, so that the one file can be mailed.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;
use serde::Serialize;

use crate::advise::Advice;
use crate::profile::Profile;
use crate::report::comparison::Report;
use crate::report::page;

/// Of all reports, as they are packed. Mail servers often refuse more than twice this.
const MOST_BYTES: usize = 10_000_000;

/// Nearly as small as the default level gives, in half the time.
const LEVEL: Compression = Compression::new(3);

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RunReport {
    /// Where the run is stored.
    folder: String,
    /// The JSON of its `RunPage`, gzipped and in Base64. Null if the page has no room for it.
    packed: Option<String>,
    /// How many of its first functions have a page.
    functions: usize,
}

impl RunReport {
    /// For each side.
    pub fn all(report: &Report) -> anyhow::Result<Vec<Self>> {
        let describe = |(index, advice): (usize, &Advice)| {
            let profile = report.comparison.sides[index].typical();
            Ok(Self {
                folder: report.folder(index).to_string_lossy().into(),
                packed: Some(pack(profile, advice)?),
                functions: page::functions_shown(profile),
            })
        };
        let mut all: Vec<Self> =
            (report.advice)().par_iter().enumerate().map(describe).collect::<anyhow::Result<_>>()?;
        fit(&mut all, MOST_BYTES);
        Ok(all)
    }
}

fn pack(profile: &Profile, advice: &Advice) -> anyhow::Result<String> {
    let mut packed = GzEncoder::new(Vec::new(), LEVEL);
    packed.write_all(&serde_json::to_vec(&page::data(profile, advice))?)?;
    Ok(BASE64_STANDARD.encode(packed.finish()?))
}

/// The earlier reports come first, and the reference's always stays.
fn fit(reports: &mut [RunReport], mut room: usize) {
    for (index, report) in reports.iter_mut().enumerate() {
        report.packed.take_if(|packed| index > 0 && packed.len() > room);
        room = room.saturating_sub(report.packed.as_ref().map_or(0, String::len));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_are_kept_in_order_while_there_is_room_and_the_first_always() {
        let kept = |sizes: [usize; 4]| {
            let mut reports =
                sizes.map(|size| RunReport { folder: String::new(), packed: Some("a".repeat(size)), functions: 0 });
            fit(&mut reports, 10);
            reports.map(|report| report.packed.is_some())
        };
        assert_eq!(kept([4, 4, 4, 2]), [true, true, false, true]);
        assert_eq!(kept([11, 1, 1, 1]), [true, false, false, false]);
    }
}
