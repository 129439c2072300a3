//! A line of a table of rules, and the resolver that decides which of a table's rules are reported.

/// `Judge` is the rule's function, and `Need` a condition on the code that it is given.
pub struct Rule<Judge, Need: 'static = ()> {
    /// As `not-vectorized`. Several lines may share a name, where its cases yield to different rules.
    pub name: &'static str,
    pub judge: Judge,
    /// It is not asked unless all of these hold.
    pub needs: &'static [Need],
    /// It is dropped if one of these rules is reported for the same code.
    yields_to: &'static [&'static str],
    overrides_all: bool,
}

impl<Judge: Copy, Need> Rule<Judge, Need> {
    pub const fn new(
        name: &'static str,
        judge: Judge,
        needs: &'static [Need],
        yields_to: &'static [&'static str],
    ) -> Self {
        Self { name, judge, needs, yields_to, overrides_all: false }
    }

    /// All other rules of the table yield to it.
    pub const fn overriding_all(self) -> Self {
        Self { overrides_all: true, ..self }
    }

    fn gives_way_to(&self, other: &Self) -> bool {
        self.yields_to.contains(&other.name) || other.overrides_all && !self.overrides_all
    }
}

/// Asks each rule about one piece of code, and keeps the answers of those that need not yield, in the table's order.
pub fn resolve<Judge: Copy, Need, Answer>(
    rules: &[Rule<Judge, Need>],
    ask: impl Fn(&Rule<Judge, Need>) -> Option<Answer>,
) -> Vec<(&'static str, Answer)> {
    let answers: Vec<Option<Answer>> = rules.iter().map(ask).collect();
    let has_answer: Vec<bool> = answers.iter().map(Option::is_some).collect();
    let reported = answers.into_iter().enumerate().filter(|(index, _)| is_reported(rules, &has_answer, *index));
    reported.filter_map(|(index, answer)| Some((rules[index].name, answer?))).collect()
}

fn is_reported<Judge: Copy, Need>(rules: &[Rule<Judge, Need>], has_answer: &[bool], index: usize) -> bool {
    let mut stronger = (0..rules.len()).filter(|&other| rules[index].gives_way_to(&rules[other]));
    has_answer[index] && !stronger.any(|other| is_reported(rules, has_answer, other))
}

/// What is wrong with a table: a rule that yields to one that is not in it, or by way of others to itself.
#[cfg(test)]
pub fn mistake_in<Judge: Copy, Need>(rules: &[Rule<Judge, Need>]) -> Option<String> {
    let mut stronger = rules.iter().flat_map(|rule| rule.yields_to);
    if let Some(unknown) = stronger.find(|name| rules.iter().all(|rule| rule.name != **name)) {
        return Some(format!("{unknown} is not in the table"));
    }
    let mut left = Vec::from_iter(rules);
    while let Some(at) = left.iter().position(|rule| !left.iter().any(|other| rule.gives_way_to(other))) {
        left.remove(at);
    }
    left.first().map(|rule| format!("{} yields to rules that yield to each other", rule.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The judge is whether the rule has an answer.
    fn rule(name: &'static str, answers: bool, yields_to: &'static [&'static str]) -> Rule<bool> {
        Rule::new(name, answers, &[], yields_to)
    }

    fn reported(rules: &[Rule<bool>]) -> Vec<&'static str> {
        resolve(rules, |rule| rule.judge.then_some(())).into_iter().map(|(name, ())| name).collect()
    }

    #[test]
    fn a_rule_yields_only_to_one_that_is_itself_reported() {
        let table = |c_answers| [rule("a", true, &["b"]), rule("b", true, &["c"]), rule("c", c_answers, &[])];
        assert_eq!(reported(&table(false)), ["b"]);
        assert_eq!(reported(&table(true)), ["a", "c"]);
    }

    #[test]
    fn a_rule_that_overrides_all_is_reported_alone() {
        let table = |b_answers| [rule("a", true, &[]), rule("b", b_answers, &[]).overriding_all()];
        assert_eq!(reported(&table(false)), ["a"]);
        assert_eq!(reported(&table(true)), ["b"]);
    }

    #[test]
    fn a_misspelt_name_and_a_circle_are_mistakes() {
        assert_eq!(mistake_in(&[rule("a", true, &["b"]), rule("b", true, &[])]), None);
        assert!(mistake_in(&[rule("a", true, &["c"]), rule("b", true, &[])]).is_some());
        assert!(mistake_in(&[rule("a", true, &["b"]), rule("b", true, &["a"])]).is_some());
    }
}
