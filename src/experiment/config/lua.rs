//! Lua. A config file computes values and does nothing else: it has no way to a file, a process or more code.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Duration;

use mlua::chunk::ChunkMode;
use mlua::{HookTriggers, Lua, LuaOptions, StdLib, Table, VmState};
use regex_lite::Regex;

use super::node::{ConfigError, Location, MOST_DEPTH, Node, Value};

/// Not `pcall`, which would catch the end of the budget, nor `setmetatable`, whose finalisers run outside it.
const OFFERED: &str = "assert error ipairs next pairs select tonumber type math string table utf8";
const WITHHELD: &str = "io require dofile loadfile load package debug coroutine pcall xpcall setmetatable";

const MOST_STEPS: u32 = 20_000_000;
const STEPS_PER_CHECK: u32 = 10_000;
const MOST_BYTES: usize = 64 << 20;
const MOST_VALUES: usize = 100_000;

/// For a single step that never ends, as a pattern match can be.
const MOST_TIME: Duration = Duration::from_secs(10);

/// MAQAO's Lua is 5.1, which has one kind of number and writes 5e9 without a fraction.
const AS_LUA_51: &str = "
    local tostring = tostring
    math.pow, table.getn = function(x, y) return x ^ y end, function(list) return #list end
    return table.unpack, function(x) return tostring(math.type(x) and math.tointeger(x) or x) end";

const CHUNK: &str = "config";

/// No thread is left once it has succeeded.
pub fn evaluate(text: String, file: Location, is_known: fn(&str) -> bool) -> Result<Node, ConfigError> {
    let (sender, receiver) = mpsc::channel();
    let location = file.clone();
    let thread = std::thread::Builder::new().spawn(move || sender.send(settings(&text, &location, is_known)));
    let thread = thread.map_err(|cause| file.error(format!("cannot start Lua: {cause}")))?;
    let too_long = |_| file.error(format!("the script is still running after {} s", MOST_TIME.as_secs()));
    let result = receiver.recv_timeout(MOST_TIME).map_err(too_long)?;
    let _ = thread.join();
    result
}

/// What the script did with its globals.
#[derive(Default)]
struct Trace {
    /// The line on which each was last given a value.
    written: BTreeMap<String, Option<usize>>,
    read: BTreeSet<String>,
    /// The last line that is known to have run.
    line: Option<usize>,
    /// Why we stopped the script.
    refusal: Option<String>,
}

fn settings(text: &str, file: &Location, is_known: fn(&str) -> bool) -> Result<Node, ConfigError> {
    let trace = Rc::new(RefCell::new(Trace::default()));
    let libraries = StdLib::MATH | StdLib::STRING | StdLib::TABLE | StdLib::UTF8;
    let failed = |error: mlua::Error| explain(&error, &trace.borrow(), file);
    let lua = Lua::new_with(libraries, LuaOptions::new()).map_err(failed)?;
    let globals = run(&lua, text, &trace).map_err(failed)?;

    let trace = trace.borrow();
    let assignments = assignments(text);
    let mut converter = Converter { script: text, values: 0, lines: BTreeMap::new() };
    let mut fields = Vec::new();
    for (name, &end) in &trace.written {
        let value: mlua::Value = globals.raw_get(name.as_str()).map_err(failed)?;
        let is_a_helper = !is_known(name) && (value.is_function() || trace.read.contains(name));
        if value.is_nil() || is_a_helper {
            continue;
        }
        // Lua knows only the line on which an assignment ends.
        let before_end = &assignments[..assignments.partition_point(|(_, line)| Some(*line) <= end)];
        let start = before_end.iter().rposition(|(assigned, _)| assigned == name);
        converter.lines.clear();
        for (key, line) in start.map_or(&[][..], |start| &before_end[start + 1..]) {
            converter.lines.entry(key).or_default().push_back(*line);
        }
        let location = file.field(name, start.map(|start| before_end[start].1).or(end));
        fields.push((name.clone(), converter.node(value, location, 0)?));
    }
    fields.sort_by_cached_key(|(_, node)| node.location.line);
    Ok(Node { location: file.clone(), value: Value::Table(fields) })
}

/// Returns the table of the script's globals.
fn run(lua: &Lua, text: &str, trace: &Rc<RefCell<Trace>>) -> mlua::Result<Table> {
    let refuse = {
        let trace = Rc::clone(trace);
        move |lua: &Lua, name: &str| {
            let mut trace = trace.borrow_mut();
            trace.line = calling_line(lua);
            trace.refusal = Some(format!("`{name}` is not available in a config file, which can only compute values"));
            mlua::Error::runtime("refused")
        }
    };
    let offered = lua.create_table()?;
    for name in OFFERED.split(' ') {
        offered.set(name, lua.globals().get::<mlua::Value>(name)?)?;
    }
    let (unpack, tostring): (mlua::Function, mlua::Function) = lua.load(AS_LUA_51).eval()?;
    offered.set("unpack", unpack)?;
    offered.set("tostring", tostring)?;
    offered.set("print", lua.create_function(|_, _: mlua::MultiValue| Ok(()))?)?;
    let os = lua.create_table()?;
    os.set("getenv", lua.create_function(|_, name: String| Ok(std::env::var(name).ok()))?)?;
    let refuse_os = refuse.clone();
    let rest_of_os = lua
        .create_function(move |lua, (_, name): (Table, String)| Err::<(), _>(refuse_os(lua, &format!("os.{name}"))))?;
    os.set_metatable(Some(lua.create_table_from([("__index", rest_of_os)])?))?;
    offered.set("os", os)?;

    // The script's own table of globals stays empty, so that every read and write of one comes here.
    let globals = lua.create_table()?;
    let (values, seen) = (globals.clone(), Rc::clone(trace));
    let read = lua.create_function(move |lua, (_, name): (Table, String)| match values.raw_get(name.as_str())? {
        mlua::Value::Nil if WITHHELD.split(' ').any(|withheld| withheld == name) => Err(refuse(lua, &name)),
        mlua::Value::Nil => offered.raw_get(name),
        value => {
            seen.borrow_mut().read.insert(name);
            Ok(value)
        }
    })?;
    let (values, seen) = (globals.clone(), Rc::clone(trace));
    let write = lua.create_function(move |lua, (_, name, value): (Table, String, mlua::Value)| {
        let mut seen = seen.borrow_mut();
        seen.written.insert(name.clone(), calling_line(lua));
        values.raw_set(name, value)
    })?;
    let environment = lua.create_table()?;
    environment.set_metatable(Some(lua.create_table_from([("__index", read), ("__newindex", write)])?))?;

    let (steps, seen) = (Cell::new(0), Rc::clone(trace));
    lua.set_hook(HookTriggers::new().every_nth_instruction(STEPS_PER_CHECK), move |_, at| {
        steps.set(steps.get() + STEPS_PER_CHECK);
        if steps.get() <= MOST_STEPS {
            return Ok(VmState::Continue);
        }
        let mut seen = seen.borrow_mut();
        seen.line = at.current_line();
        seen.refusal = Some(format!("the script has not ended after {MOST_STEPS} steps: is this loop endless?"));
        Err(mlua::Error::runtime("refused"))
    })?;
    lua.set_memory_limit(MOST_BYTES)?;
    lua.load(text).set_name(format!("={CHUNK}")).set_mode(ChunkMode::Text).set_environment(environment).exec()?;
    Ok(globals)
}

fn calling_line(lua: &Lua) -> Option<usize> {
    lua.inspect_stack(1, |caller| caller.current_line()).flatten()
}

fn explain(error: &mlua::Error, trace: &Trace, file: &Location) -> ConfigError {
    if let Some(refusal) = &trace.refusal {
        return file.at(trace.line).error(refusal);
    }
    let message = match error {
        mlua::Error::CallbackError { cause, .. } => return explain(cause, trace, file),
        mlua::Error::MemoryError(_) => format!("the script needs more than {} MiB of memory", MOST_BYTES >> 20),
        mlua::Error::SyntaxError { message, .. } | mlua::Error::RuntimeError(message) => message.clone(),
        other => other.to_string(),
    };
    let message = message.split("\nstack traceback").next().unwrap_or_default();
    match message.strip_prefix(CHUNK).and_then(|rest| rest.strip_prefix(':')?.split_once(": ")) {
        Some((line, message)) => file.at(line.parse().ok()).error(message),
        None => file.error(message),
    }
}

/// Each `name =` outside comments and strings, with its line.
fn assignments(text: &str) -> Vec<(&str, usize)> {
    let token = r#"(?s)(?:--)?\[=*\[.*?\]=*\]|--[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+\s*==|(\w+)\s*="#;
    let Ok(token) = Regex::new(token) else { return Vec::new() };
    let (mut line, mut counted) = (1, 0);
    let names = token.captures_iter(text).filter_map(|found| found.get(1));
    let with_line = names.map(|name| {
        line += text[std::mem::replace(&mut counted, name.start())..name.start()].matches('\n').count();
        (name.as_str(), line)
    });
    with_line.collect()
}

struct Converter<'a> {
    script: &'a str,
    values: usize,
    /// The lines of the keys that are written out in the global's assignment, and have not been met yet.
    lines: BTreeMap<&'a str, VecDeque<usize>>,
}

impl Converter<'_> {
    fn node(&mut self, value: mlua::Value, location: Location, depth: usize) -> Result<Node, ConfigError> {
        self.values += 1;
        if depth > MOST_DEPTH || self.values > MOST_VALUES {
            return Err(location.error("the table is too large, or holds itself"));
        }
        let value = match value {
            mlua::Value::Boolean(flag) => Value::Flag(flag),
            mlua::Value::Integer(number) => Value::Text(number.to_string()),
            mlua::Value::Number(number) => Value::Text(number.to_string()),
            mlua::Value::String(text) => Value::Text(self.without_fractions(text.to_string_lossy())),
            mlua::Value::Table(table) => self.table(&table, &location, depth + 1)?,
            _ => Value::Other("a function"),
        };
        Ok(Node { location, value })
    }

    /// `"-n " .. 8 / 2` is `-n 4` in Lua 5.1 and `-n 4.0` here, and `..` cannot be redefined. So a number that ends in
    /// `.0` loses that, unless the script or a variable that it may read spells it so, or a format asks for it.
    fn without_fractions(&self, text: String) -> String {
        if !text.contains(".0") || self.script.contains(".1f") {
            return text;
        }
        let Ok(number) = Regex::new(r"\d+(?:\.\d+)+") else { return text };
        let is_spelled = |number: &str| {
            let is_read = |name: &std::ffi::OsStr| name.to_str().is_some_and(|name| self.script.contains(name));
            let mut variables = std::env::vars_os().filter(|(name, _)| is_read(name));
            // As in `size .. ".0"`.
            [number, "\".0", "'.0", "d.0", "s.0"].iter().any(|written| self.script.contains(written))
                || variables.any(|(_, value)| value.to_string_lossy().contains(number))
        };
        let plain = |found: &regex_lite::Captures| match found[0].strip_suffix(".0") {
            Some(whole) if !whole.contains('.') && !is_spelled(&found[0]) => whole.to_owned(),
            _ => found[0].to_owned(),
        };
        number.replace_all(&text, plain).into_owned()
    }

    fn table(&mut self, table: &Table, location: &Location, depth: usize) -> Result<Value, ConfigError> {
        let (mut items, mut named) = (BTreeMap::new(), BTreeMap::new());
        for (key, value) in table.pairs::<mlua::Value, mlua::Value>().flatten() {
            match key {
                mlua::Value::Integer(index) => items.insert(index, value),
                mlua::Value::String(name) => named.insert(name.to_string_lossy(), value),
                _ => return Err(location.error("a key must be a name")),
            };
        }
        if !items.is_empty() && !named.is_empty() {
            return Err(location.error("it mixes named keys with the items of a list"));
        }
        if items.is_empty() {
            let field = |(name, value): (String, mlua::Value)| {
                let line = self.lines.get_mut(name.as_str()).and_then(VecDeque::pop_front);
                self.node(value, location.field(&name, line), depth).map(|node| (name, node))
            };
            return named.into_iter().map(field).collect::<Result<_, _>>().map(Value::Table);
        }
        let item = |(index, value)| {
            let mut node = self.node(value, location.item(index, None), depth)?;
            let first_line =
                node.table().ok().and_then(|fields| fields.iter().filter_map(|(_, f)| f.location.line).min());
            node.location = node.location.at(first_line);
            Ok(node)
        };
        items.into_values().enumerate().map(item).collect::<Result<_, _>>().map(Value::List)
    }
}
