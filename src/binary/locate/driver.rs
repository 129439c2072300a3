//! Loops that only drive what their template was given: a lambda, a functor or an expression.
//!
//! A library can be installed anywhere, and the user's own kernels can be templates in headers too, so no path tells
//! the two apart. What does is where the loop's work comes from: a kernel does it, and a driver leaves it to its
//! template arguments.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::effort::{ByScope, Effort, Efforts, Own};
use super::evidence::Evidence;
use super::exits::MachineLoop;
use super::owner::Holders;
use super::spelling;
use super::statement::Statement;
use super::view::{Origin, View};
use crate::binary::Name;
use crate::binary::debug_info::FileLine;

#[derive(Clone, Copy)]
pub enum Driven {
    /// A lambda, a closure, a functor's `operator()` or a function that was passed by its name, by its scope.
    Callable(u32),
    /// An expression template, by the scope of the library's function that evaluates it.
    Expression(u32),
}

/// The functions of one outermost namespace, and where there is none those of one file.
#[derive(Clone)]
pub struct Library {
    namespace: Option<String>,
    file: Option<Arc<str>>,
}

impl Library {
    pub fn of(view: &View, scope: u32) -> Self {
        Self { namespace: spelling::namespace(view.raw_name(scope)).map(str::to_owned), file: view.path_of(scope) }
    }

    pub fn has(&self, view: &View, scope: u32) -> bool {
        !view.is_in_own_file(scope)
            && (view.path_of(scope) == self.file
                || spelling::namespace(view.raw_name(scope)) == self.namespace.as_deref())
    }

    /// The innermost place around this one at which the user's code enters the library.
    pub fn user_of(&self, view: &View, origin: Origin) -> Option<Origin> {
        view.outwards(origin).find(|frame| self.is_used_by(view, frame.scope))
    }

    /// Whether a scope is the user's rather than this library's or the system's.
    fn is_used_by(&self, view: &View, scope: u32) -> bool {
        view.scopes[scope as usize].is_user && !self.has(view, scope)
    }
}

pub struct Drivers<'d> {
    evidence: &'d Evidence<'d>,
    view: &'d View<'d>,
    efforts: Efforts<'d>,
    /// For each routine, once it is needed.
    names: Vec<OnceCell<Name>>,
}

impl<'d> Drivers<'d> {
    pub fn new(evidence: &'d Evidence<'d>) -> Self {
        let view = evidence.view;
        Self {
            evidence,
            view,
            efforts: Efforts::new(evidence),
            names: vec![OnceCell::new(); view.debug.routines.len() + 1],
        }
    }

    pub fn driven(&self, machine_loop: &MachineLoop, statement: &Statement, holders: Holders) -> Option<Driven> {
        let view = self.view;
        if view.scopes.len() == 1 || view.debug.is_fortran() {
            return None;
        }
        let mut held = ByScope::new();
        for &instruction in machine_loop.instructions.iter().filter(|&&at| view.origins[at].place.is_some()) {
            held.entry(view.origins[instruction].scope).or_default().push(instruction);
        }
        let mut top = holders.user.unwrap_or(0);
        if let Some(driver) =
            view.scopes[top as usize].parent.filter(|_| self.is_called_in(top, machine_loop, statement, &held))
        {
            top = driver;
        }
        if !view.is_in_own_file(top) && spelling::has_closure_argument(view.raw_name(top)) {
            // A lambda that returns a product has no instruction left where gcc fused that with the driver's sum.
            let marks: BTreeSet<FileLine> = self.evidence.statements_of_loop(machine_loop).collect();
            for (scope, own) in (0..).zip(&view.scopes) {
                if own.is_closure && own.declared.is_some_and(|start| marks.contains(&start)) {
                    held.entry(scope).or_default();
                }
            }
        }
        // One library may run on another, and hand it a wrapper around the user's code.
        let callables = std::iter::successors(self.callable(&held, top), |&wrapper| self.callable(&held, wrapper));
        match callables.last().or_else(|| self.callable_of_system_loop(&held, holders)) {
            Some(callable) => Some(Driven::Callable(callable)),
            None => self.evaluates_expression(&held, holders.any).then_some(Driven::Expression(holders.any)),
        }
    }

    /// Whether a callable that seems to hold a loop is its body. The test of a vectorised or OpenMP loop has no line,
    /// and inherits the body's. gcc still marks the call in the loop, or the start of the function that makes it.
    fn is_called_in(&self, scope: u32, machine_loop: &MachineLoop, statement: &Statement, held: &ByScope) -> bool {
        let view = self.view;
        let own = &view.scopes[scope as usize];
        let (call, caller) = (own.called_at, own.parent.and_then(|up| view.scopes[up as usize].declared));
        let marks_call = || {
            let mut marks = self.evidence.statements_of_loop(machine_loop);
            let mut inside = held.keys().flat_map(|&inner| self.between(scope, inner));
            marks.any(|place| [call, caller].contains(&Some(place)))
                && inside.all(|inner| view.scopes[inner as usize].called_at != call)
        };
        self.is_callable(scope) && (!statement.is_known || marks_call())
    }

    /// The callable that `driver` was given and does little else than call in this loop.
    fn callable(&self, held: &ByScope, driver: u32) -> Option<u32> {
        let view = self.view;
        if view.is_in_own_file(driver) {
            return None;
        }
        let library = OnceCell::new();
        let is_foreign = |scope| match view.debug.is_rust() {
            true => view.is_in_own_file(scope) || (view.is_in_package(driver) && !view.is_in_package(scope)),
            false => !library.get_or_init(|| Library::of(view, driver)).has(view, scope),
        };
        // A framework's users may write their lambdas in its namespace.
        let is_lambda = |scope: u32| !view.debug.is_rust() && view.scopes[scope as usize].is_closure;
        let search = |wanted: &dyn Fn(u32) -> bool| {
            let outermost =
                |scope| self.between(driver, scope).filter(|&at| self.was_given(driver, at) && wanted(at)).last();
            let bodies: BTreeMap<u32, u32> =
                held.keys().filter_map(|&scope| Some((scope, outermost(scope)?))).collect();
            let working =
                bodies.iter().filter(|(scope, _)| held[scope].iter().any(|&at| self.efforts.of(at) != Effort::None));
            // Of a chain such as `filter(…).map(…)` the first, which is the same in every build.
            let first = |&body: &u32| (view.scopes[body as usize].home, body);
            let body = working.map(|(_, &body)| body).min_by_key(first);
            let is_known_library = !view.scopes[driver as usize].is_user || view.is_in_package(driver);
            let any = bodies.values().copied().min_by_key(first)?;
            let own = self.efforts.beside_callable(held, |scope| bodies.contains_key(&scope));
            match body {
                Some(body) => (is_known_library || own != Own::Much).then_some(body),
                None if view.scopes[any as usize].is_closure => (is_known_library || own != Own::Much).then_some(any),
                // A container's `operator()` computes nothing either, and the loop that fills it is a kernel.
                None => (own == Own::Nothing).then_some(any),
            }
        };
        search(&is_foreign).or_else(|| search(&is_lambda))
    }

    /// The user's callable in a loop of a system header that was inlined into the function that passes it.
    fn callable_of_system_loop(&self, held: &ByScope, holders: Holders) -> Option<u32> {
        let user = holders.user.filter(|&user| user != holders.any)?;
        self.callable(held, holders.any).filter(|&callable| self.passes(user, callable))
    }

    /// Whether a callable is taken to be that of a function around it.
    pub fn passes(&self, function: u32, callable: u32) -> bool {
        function != callable
            && (self.view.is_in_own_file(function) || self.view.path_of(function) == self.view.path_of(callable))
    }

    /// Whether a loop has no instruction of a scope, as where a load of the lambda's became an operand of the sum.
    pub fn lacks(&self, machine_loop: &MachineLoop, scope: u32) -> bool {
        machine_loop.instructions.iter().all(|&at| self.view.frames(at).all(|frame| frame.scope != scope))
    }

    /// The scopes from `scope` outwards that lie within `outer`.
    fn between(&self, outer: u32, scope: u32) -> impl Iterator<Item = u32> {
        let is_within = self.view.around(scope).any(|up| up == outer);
        self.view.around(scope).take_while(move |&up| is_within && up != outer)
    }

    /// Whether a scope is a callable that came to `driver` from outside, as a template argument.
    fn was_given(&self, driver: u32, scope: u32) -> bool {
        let (view, own) = (self.view, &self.view.scopes[scope as usize]);
        let file = |scope: u32| view.scopes[scope as usize].home.map(|home| home.0);
        let is_from_elsewhere =
            || self.between(driver, scope).skip(1).chain([driver]).all(|up| file(up) != file(scope));
        let is_argument = || {
            let template = view.raw_name(driver);
            // Rust's names leave out their generic arguments.
            (view.debug.is_rust() || view.is_in_own_file(scope))
                || (own.is_closure && spelling::has_closure_argument(template))
                || spelling::has_class_of(template, view.raw_name(scope))
        };
        own.is_user
            && own.home.is_some()
            && self.may_be_callable(scope)
            && is_from_elsewhere()
            && is_argument()
            && self.is_callable(scope)
    }

    /// The cheap part of [`Self::is_callable`].
    fn may_be_callable(&self, scope: u32) -> bool {
        let raw = self.view.raw_name(scope);
        self.view.debug.is_rust()
            || ["clE", "clI", "operator()"].iter().any(|sign| raw.contains(sign))
            || self.is_called_from_header(scope)
    }

    fn is_called_from_header(&self, scope: u32) -> bool {
        let view = self.view;
        view.scopes[scope as usize].parent.is_some_and(|up| view.is_in_own_file(scope) && !view.is_in_own_file(up))
    }

    fn is_callable(&self, scope: u32) -> bool {
        let own = &self.view.scopes[scope as usize];
        // Rust calls a function that was passed by its name through `Fn::call`.
        let is_passed_by_name = || own.parent.is_some_and(|up| self.view.raw_name(up).contains("4core3ops8function"));
        let is_passed_by_address = || {
            self.is_called_from_header(scope)
                && own.parent.is_some_and(|up| spelling::takes_function(self.name(up), self.name(scope)))
        };
        own.is_closure
            || match self.view.debug.is_rust() {
                true => is_passed_by_name(),
                false => {
                    self.may_be_callable(scope)
                        && (spelling::operator(self.name(scope)) == Some("()") || is_passed_by_address())
                }
            }
    }

    /// Whether the work is that of the library's own classes, which `evaluator` has as template arguments and which
    /// are nested in each other. A user's solver over its mesh and its physics can be so too. But it is not private to
    /// its namespace, no assignment starts it, and its subscripts do not compute.
    fn evaluates_expression(&self, held: &ByScope, evaluator: u32) -> bool {
        let (view, template) = (self.view, self.view.raw_name(evaluator));
        let Some(namespace) = spelling::namespace(template).filter(|&name| name != "std") else { return false };
        if view.debug.is_rust()
            || view.is_in_own_file(evaluator)
            || spelling::nesting(self.name(evaluator), namespace) < 2
        {
            return false;
        }
        let library = Library::of(view, evaluator);
        let is_member = |&scope: &u32| {
            // Whoever writes `a + b` chooses the operation, whatever the types are.
            let is_spelled_out =
                || spelling::operator(self.name(scope)).is_some_and(|sign| sign != "()" && sign != "[]");
            library.has(view, scope)
                && (spelling::has_class_of(template, view.raw_name(scope))
                    || spelling::is_composed(self.name(scope), namespace))
                && !is_spelled_out()
        };
        let inside: BTreeSet<u32> = held.keys().flat_map(|&scope| self.between(evaluator, scope)).collect();
        let members: BTreeSet<u32> = inside.into_iter().filter(is_member).collect();
        let is_given = |scope| self.between(evaluator, scope).any(|up| members.contains(&up));
        if members.is_empty() || self.efforts.own_work(held, is_given) == Own::Much {
            return false;
        }
        let works = |member: u32, wanted: fn(Effort) -> bool| {
            let within = held.iter().filter(|&(&scope, _)| view.around(scope).any(|up| up == member));
            within.flat_map(|(_, instructions)| instructions).any(|&at| wanted(self.efforts.of(at)))
        };
        let is_lazy = |&node: &u32| {
            spelling::operator(self.name(node)).is_some()
                && spelling::is_composed(self.name(node), namespace)
                && works(node, |effort| matches!(effort, Effort::Combine | Effort::Compute))
        };
        let entry = view.around(evaluator).take_while(|&up| !library.is_used_by(view, up)).last().unwrap_or(evaluator);
        members.iter().any(is_lazy)
            || (members.iter().any(|&member| works(member, |effort| effort != Effort::None))
                && (spelling::is_in_private_namespace(template) || spelling::assigns(self.name(entry))))
    }

    fn name(&self, scope: u32) -> &Name {
        let routine = self.view.debug.scopes.get(scope as usize).map_or(usize::MAX, |scope| scope.routine as usize);
        self.names[routine.min(self.names.len() - 1)].get_or_init(|| Name::of_symbol(self.view.raw_name(scope)))
    }
}
