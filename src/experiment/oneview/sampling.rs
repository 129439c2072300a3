//! The keys that say how to sample, and which part of a run to show.

use std::path::{Path, PathBuf};

use super::keys::{self, get, warn_ignored};
use super::words::expand_home;
use crate::capture::SourceMap;
use crate::experiment::config::{ConfigError, Node};
use crate::session::{Analysis, DEFAULT_RATE_HZ, Progress, Sampling, parse_seconds};
use crate::store::MOST_RATE_HZ;

/// Where the profile of a run begins.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Seconds(f64),
    /// Of the whole run's time.
    Percent(f64),
}

impl Start {
    /// `None` if the table does not say.
    pub fn of(table: &Node, progress: Progress) -> Result<Option<Self>, ConfigError> {
        let read = |node| Self::read(node, progress);
        let delay = get(table, "delay").map(read).transpose()?.filter(|&delay| delay != Self::Seconds(0.0));
        Ok(delay.or(get(table, "profile_start").map(read).transpose()?))
    }

    fn read(start: &Node, progress: Progress) -> Result<Self, ConfigError> {
        let (unit, value) = (start.get("unit"), start.get("value").unwrap_or(start));
        match unit.unwrap_or(value).text()? {
            "none" | "off" => Ok(Self::Seconds(0.0)),
            "probe" | "on" => {
                warn_ignored(&start.location, Some("the whole run is profiled"), progress);
                Ok(Self::Seconds(0.0))
            }
            "p" | "%" => {
                let percent = value.text()?.trim().parse().ok().filter(|percent| (0.0..100.0).contains(percent));
                percent.map(Self::Percent).ok_or_else(|| value.error("expected a percentage below 100"))
            }
            other if unit.is_some() && other != "s" => Err(unit.unwrap_or(start).error("expected s, p, none or probe")),
            _ => parse_seconds(value.text()?).map(Self::Seconds).map_err(|reason| value.error(reason)),
        }
    }

    /// If it is known before the run, and later than its start.
    pub fn delay_s(self) -> Option<f64> {
        if let Self::Seconds(delay_s) = self { Some(delay_s).filter(|&delay_s| delay_s > 0.0) } else { None }
    }
}

pub fn sampling(base: &Node, start: Option<Start>, count: bool, progress: Progress) -> Result<Sampling, ConfigError> {
    let mut analysis = Analysis { from: start.and_then(Start::delay_s), ..categories(base)? };
    if let Some(node) = get(base, "source_code_location") {
        match source_folder(node)? {
            Some(folder) => analysis.source_map.push(SourceMap::by_last_name(folder)),
            None => progress.warn(&format!("{}there is no folder {}.", node.location, node.text()?)),
        }
    }
    Ok(Sampling {
        sampler: None,
        rate: get(base, "sampling_rate").map(rate_hz).transpose()?,
        stack_rate: (keys::text(base, "backtrace_mode")? == Some("off")).then_some(0),
        count,
        explain: false,
        no_estimate: false,
        ids_by_file: true,
        analysis,
    })
}

fn source_folder(node: &Node) -> Result<Option<PathBuf>, ConfigError> {
    Ok(Path::new(&expand_home(node.text()?.trim())).canonicalize().ok())
}

fn rate_hz(node: &Node) -> Result<u32, ConfigError> {
    Ok(match node.text()?.trim() {
        "low" | "large" => DEFAULT_RATE_HZ / 10,
        "medium" => DEFAULT_RATE_HZ,
        "high" | "small" => 2 * DEFAULT_RATE_HZ,
        "highest" => 4 * DEFAULT_RATE_HZ,
        _ => {
            let expected = |_| node.error(format!("expected low, medium, high, highest, or 1 to {MOST_RATE_HZ} Hz"));
            node.count(MOST_RATE_HZ as usize).map_err(expected)? as u32
        }
    })
}

/// Each category's name, with one of its libraries. Every library of the user's has a category without that.
fn libraries(base: &Node) -> Result<Vec<(String, String)>, ConfigError> {
    let base_name = |path: &str| path.trim().rsplit('/').next().unwrap_or(path).to_owned();
    let extra = keys::text(base, "libraries_extra_categories")?.into_iter().flat_map(|list| list.split(','));
    let mut all = Vec::from_iter(extra.map(base_name).filter(|name| !name.is_empty()).map(|name| (name.clone(), name)));
    for category in keys::list(base, "custom_categories")?.iter().filter(|category| !category.is_blank()) {
        let kind = category.need("type")?;
        let name = match kind.text()? {
            "all-external-libraries" => continue,
            "library" => base_name(&category.need("value")?.name()?),
            "library_group" => category.need("name")?.name()?,
            _ => return Err(kind.error("expected library, library_group or all-external-libraries")),
        };
        for library in category.need("value")?.one_or_many() {
            all.push((name.clone(), base_name(&library.name()?)));
        }
    }
    Ok(all)
}

pub fn categories(base: &Node) -> Result<Analysis, ConfigError> {
    let pattern = |(name, library): (String, String)| (name, format!("^{}", regex_lite::escape(&library)));
    Ok(Analysis { category: libraries(base)?.into_iter().map(pattern).collect(), ..Analysis::default() })
}

/// The flags that make an `lprof` in a batch job sample in the same way.
pub fn lprof_flags(base: &Node, sampling: &Sampling) -> Result<Vec<String>, ConfigError> {
    let group = |(name, library)| format!("{{type=\"library_group\", name={name:?}, value={library:?}}}");
    let groups = Vec::from_iter(libraries(base)?.into_iter().map(group));
    let sources = get(base, "source_code_location").map(source_folder).transpose()?.flatten();
    let flags = [
        sampling.rate.map(|rate| format!("--sampling-rate={rate}")),
        sampling.stack_rate.map(|_| "--backtrace-mode=off".to_owned()),
        sampling.analysis.from.map(|delay_s| format!("--delay={delay_s}")),
        (!groups.is_empty()).then(|| format!("--custom-categories={{{}}}", groups.join(", "))),
        sources.map(|folder| format!("--source-code-location={}", folder.display())),
    ];
    Ok(flags.into_iter().flatten().collect())
}
