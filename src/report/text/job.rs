//! An MPI job's nodes and ranks.

use std::cmp::Reverse;

use ordered_float::OrderedFloat;

use super::run::omitted;
use super::screen::{Ink, Screen};
use super::table::{Line, Table};
use crate::machine::format_cpu_list;
use crate::profile::{Load, NodeLoad, Profile, RankLoad, rank_imbalance};
use crate::report::columns::Unit;
use crate::report::labels::{counted, figure};

fn seconds(value: f64) -> String {
    figure(Some(value), Unit::Seconds)
}

pub fn balance(screen: &mut Screen, profile: &Profile) {
    let mut ranks = profile.ranks();
    sort(&mut ranks);
    let (Some(imbalance), [most, .., least]) = (rank_imbalance(&ranks), &ranks[..]) else { return };
    let text = format!(
        "{} on {}, imbalance {}. Rank {} works most ({}), and rank {} least ({}).",
        ranks.len(),
        counted(profile.nodes().len(), "node"),
        figure(Some(imbalance), Unit::Ratio),
        most.rank,
        seconds(most.load.working_s()),
        least.rank,
        seconds(least.load.working_s())
    );
    screen.paragraph(Ink::Faint, "Ranks: ", &text);
}

fn sort(ranks: &mut [RankLoad]) {
    ranks.sort_by_cached_key(|rank| Reverse(OrderedFloat(rank.load.working_s())));
}

/// The `top` that work most, of each.
pub fn tables(screen: &mut Screen, profile: &Profile, top: Option<usize>) {
    let (mut nodes, mut ranks) = (profile.nodes(), profile.ranks());
    nodes.sort_by_cached_key(|node| Reverse(OrderedFloat(node.load.working_s())));
    sort(&mut ranks);
    if nodes.len() > 1 {
        let row = |node: &NodeLoad| (node.load, node.host.machine.host.clone(), about(node));
        table(screen, ("Nodes", "Node"), nodes.iter().map(row).collect(), top);
    }
    if !ranks.is_empty() {
        let row = |rank: &RankLoad| {
            let status = rank.end.map(|end| end.shell_status()).filter(|&status| status != 0);
            let status = status.map(|status| format!(", exit status {status}")).unwrap_or_default();
            (rank.load, rank.rank.to_string(), format!("on {}{status}", rank.host))
        };
        table(screen, ("Ranks", "Rank"), ranks.iter().map(row).collect(), top);
    }
}

fn about(node: &NodeLoad) -> String {
    let clock = match node.host.clock_error_ns {
        None => ", clock not measured".to_owned(),
        Some(0) => String::new(),
        Some(error_ns) => {
            format!(
                ", clock moved by {:+.2} ± {:.2} ms",
                node.host.clock_offset_ns as f64 * 1e-6,
                error_ns as f64 * 1e-6
            )
        }
    };
    let noun = if node.ranks.len() == 1 { "rank" } else { "ranks" };
    format!("{noun} {}{clock}", format_cpu_list(&Vec::from_iter(node.ranks.iter().copied())))
}

fn table(
    screen: &mut Screen,
    (heading, noun): (&str, &'static str),
    mut rows: Vec<(Load, String, String)>,
    top: Option<usize>,
) {
    let most_s = rows.first().map_or(0.0, |(load, ..)| load.working_s());
    let rest = rows.split_off(top.unwrap_or(usize::MAX).min(rows.len()));
    let lines = rows.into_iter().map(|(load, name, detail)| {
        let times = [load.working_s(), load.waiting_s, load.preempted_s].map(seconds);
        Line {
            cells: times.into_iter().chain([load.workers.to_string()]).collect(),
            bar: (most_s > 0.0).then(|| load.working_s() / most_s),
            name: vec![(Ink::Plain, name), (Ink::Faint, format!("  {detail}"))],
        }
    });
    let headings = ["Working", "Waiting", "Preempted", "Workers"].map(str::to_owned).into();
    screen.heading(heading);
    Table { headings, name_heading: noun, optional_from: 1, lines: lines.collect() }.draw(screen);
    omitted(screen, rest.iter().map(|(load, ..)| load.time_s), &noun.to_lowercase(), "CPU");
}
